"""For the noxfile: prints whether a command with these arguments would run on this machine."""

import argparse
import sys
from pathlib import Path
from typing import get_args

from atenport._base.errors import AtenportError
from atenport._container.choice import Runner, choose
from atenport._container.gpus import Gpus
from atenport._report.merge import read_result


def needs_torch(words: list[str]) -> bool:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--runner", choices=get_args(Runner), default="auto")
    parser.add_argument("--reproduce", type=Path)
    parser.add_argument("--gpus")
    parser.add_argument("--help", action="store_true")
    try:
        given = parser.parse_known_args(words)[0]
        recorded = read_result(given.reproduce).environment if given.reproduce else None
        return not given.help and not choose(given.runner, recorded, Gpus.parse(given.gpus)).engine
    except (argparse.ArgumentError, AtenportError):
        return False  # The command itself will stop at this, and explain it.


if __name__ == "__main__":
    print("yes" if needs_torch(sys.argv[1:]) else "no")
