"""Reads the code blocks of a page of the manual, and does what they say."""

import re
import shlex
import subprocess
import sys

from support import ROOT, TIMEOUT, environment, python, write

_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.M | re.S)
_FILE_NAME = re.compile(r"(?://|#) (\S+\.(?:py|c|cpp|cu|h))\n")
_COMMAND = re.compile(r".*<<'END'\n(?s:.*?)\nEND|.+")


def blocks(page):
    return _BLOCK.findall((ROOT / "docs" / page).read_text())


def file_name(text):
    named = _FILE_NAME.match(text)
    return named and named[1]


def commands(text):
    return _COMMAND.findall(text)


def run_command(command, folder):
    """It must exit with 0, unless its comment says otherwise."""
    told = re.search(r"# exits with (\d)$", command)
    alias = f'atenport() {{ {shlex.quote(sys.executable)} -m atenport "$@"; }}\n'
    done = subprocess.run(
        ["sh", "-c", alias + command],
        cwd=folder,
        env=environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=TIMEOUT,
    )
    assert done.returncode == (int(told[1]) if told else 0), f"{command}\n{done.stdout}"
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def follow(page, folder):
    """Returns each command with its output. A text block quotes the output before it."""
    transcript = []
    for language, text in blocks(page):
        if name := file_name(text):
            is_new = "/" not in name
            assert is_new or (folder / name).exists(), f"{page} replaces {name}, which is not there"
            write(folder / name, text)
        elif language == "text":
            output = transcript[-1][1]
            for line in text.splitlines():
                assert line.strip() in output, f"{page} shows {line!r}, but this came:\n{output}"
        elif language == "python":
            python("-c", text, cwd=folder, status=0)
        elif language != "py":  # That is a fragment.
            assert language == "sh", f"nothing runs this block of {page}:\n{text}"
            transcript += [(command, run_command(command, folder)) for command in commands(text)]
    return transcript
