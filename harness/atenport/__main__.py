from atenport._cli.main import main

main()
