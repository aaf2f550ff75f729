"""Updates the shell scripts that ran nvcc and then the ffi build script."""

import posixpath
from collections.abc import Iterator

from atenport._migration.scan.cpp.program import Program
from atenport._migration.scan.ffi.script import ROOT, folder_of
from atenport._migration.scan.scripts.commands import Command, commands
from atenport._migration.scan.scripts.file import ScriptFile

_OPENS_BLOCK = ("then", "do", "else", "{")


def remove_nvcc_command(command: Command) -> None:
    """The build compiles the kernel now. A Makefile's rule is left, since others depend on it."""
    script, start, end = command.script, command.words[0].start, command.words[-1].end
    if script.language != "shell" or start in script.removed:
        return
    script.removed.add(start)
    if script.text[end : script.next_line_start(end)].strip() == "\\":  # Onto an empty line.
        end = script.text.index("\\", end) + 1
    earlier = [word for words in script.commands for word in words if word.start < start]
    opens_block = earlier and earlier[-1].text in _OPENS_BLOCK
    before = script.text[earlier[-1].end if earlier else 0 : start]
    shares_line = script.text[script.line_start(start) : start].strip()
    rest = script.text[end : script.next_line_start(end)].strip()
    if opens_block or shares_line or rest[:1] not in ("", "#") or set(before) & set("&|;("):
        script.edit(start, end, "true")
    else:
        script.erase(start, end)


def plain_runs(script: ScriptFile, path: str) -> Iterator[Command]:
    """The commands that are just `python FILE`, for the file at `path`."""
    for command in commands(script, folder_of(script.path)):
        match command.arguments:
            case [program, target] if "python" in program.lower() and command.is_folder_known:
                named = posixpath.normpath(posixpath.join(command.folder, target))
                if named == f"{ROOT}/{path}" and target == command.words[-1].unquoted:
                    yield command


def run_setup_instead(command: Command, setup_path: str) -> None:
    script, first, last = command.script, command.words[0], command.words[-1]
    elsewhere, name = posixpath.split(posixpath.relpath(f"{ROOT}/{setup_path}", command.folder))
    script.edit(last.start, last.end, f"{name} build_ext --inplace")
    if elsewhere:  # setuptools builds in the working folder.
        line = next(words for words in script.commands if first in words)
        opening = next(word for word in line if word == first or "=" in word.text)
        at = opening.start + opening.text.startswith("@")
        script.edit(at, at, f'(cd "{elsewhere}" && ')
        script.edit(last.end, last.end, ")")


def rename_sources(script: ScriptFile, program: Program) -> None:
    """A Makefile may list them as prerequisites."""
    folder = posixpath.dirname(script.path)
    for word in (word for words in script.commands for word in words):
        file = program.by_path.get(posixpath.normpath(posixpath.join(folder, word.text)))
        if file and file.new_path != file.path:
            script.edit(word.start, word.end, file.renamed(word.text))
