from typing import Annotated

from typer import Exit, Option

from atenport._cli import options, output
from atenport._cli.runner import announcing_interruption
from atenport._container.choice import choose
from atenport._container.gpus import Gpus
from atenport._container.mounts import sources_for


def shell(
    command: Annotated[
        str | None, Option("--command", "-c", help="Run this with bash, and pass on its status.")
    ] = None,
    workspace: options.WorkspaceFolder = None,
    gpus: options.GpuNames = None,
) -> None:
    """Open a shell in the container that parity and bench use."""
    chosen = Gpus.parse(gpus)
    sources = sources_for(str(workspace) if workspace else None, None, with_current=True)
    engine = choose("container").engine
    assert engine

    from atenport._container.image import base_name, prepare_image
    from atenport._container.shell import open_shell

    with announcing_interruption():
        image = prepare_image(engine, base_name(None), output.tell)
        raise Exit(open_shell(engine, image, sources, chosen, command, output.tell))
