"""Updates the shell scripts that ran nvcc and then the ffi build script."""

import posixpath
from collections.abc import Iterator

from atenport._scan.scripts.file import ScriptFile, Word

_OPENS_BLOCK = ("then", "do", "else", "{")


def remove_nvcc_command(script: ScriptFile, words: list[Word]) -> None:
    """setup.py compiles the kernel now. A Makefile's rule is left, since others depend on it."""
    start, end = words[0].start, words[-1].end
    if script.language != "shell" or start in script.removed:
        return
    script.removed.add(start)
    if script.text[end : script.next_line_start(end)].strip() == "\\":  # Onto an empty line.
        end = script.text.index("\\", end) + 1
    position = script.commands.index(words)
    opens_block = position and script.commands[position - 1][-1].text in _OPENS_BLOCK
    rest = script.text[end : script.next_line_start(end)].strip()
    before = script.text[script.commands[position - 1][-1].end if position else 0 : start]
    if opens_block or rest[:1] not in ("", "#") or set(before) & set("&|;"):
        script.edit(start, end, "true")
    else:
        script.erase(start, end)


def replace_build_commands(script: ScriptFile, successors: dict[str, str | None]) -> None:
    """`successors` maps each ffi build script to its setup script, or to None if it stays."""
    for folder, words, word in _python_scripts_run(script):
        name = posixpath.basename(word.unquoted)
        exact = posixpath.normpath(posixpath.join(folder or "", word.unquoted))
        namesakes = [path for path in successors if posixpath.basename(path) == name]
        meant = namesakes if folder is None else [exact] * (exact in successors)
        setups = {
            posixpath.relpath(f"/{successor}", f"/{posixpath.dirname(path)}") if successor else None
            for path in meant
            for successor in [successors[path]]
        }
        if len(setups) == 1 and (setup := setups.pop()):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(word.unquoted), setup))
            elsewhere, name = posixpath.split(path)
            script.edit(word.start, word.end, f"{name} build_ext --inplace")
            if elsewhere:  # setuptools builds in the working folder.
                start = words[0].start + words[0].text.startswith("@")
                script.edit(start, start, f'(cd "{elsewhere}" && ')
                script.edit(words[-1].end, words[-1].end, ")")


def rename_sources(script: ScriptFile, new_paths: dict[str, str]) -> None:
    """A Makefile may list them as prerequisites."""
    folder = posixpath.dirname(script.path)
    for word in (word for words in script.commands for word in words):
        if new_path := new_paths.get(posixpath.normpath(posixpath.join(folder, word.text))):
            start = word.end - len(posixpath.basename(word.text))
            script.edit(start, word.end, posixpath.basename(new_path))


def _python_scripts_run(script: ScriptFile) -> Iterator[tuple[str | None, list[Word], Word]]:
    """Each with its command, and the working folder where that is known."""
    folder: str | None = posixpath.dirname(script.path)
    previous = folder
    for words in script.commands:
        if words[0].text in ("cd", "pushd", "popd"):
            target = words[1].unquoted if len(words) > 1 else "-"
            if target == "-":
                folder, previous = previous, folder
            elif folder is None or "$" in target or "`" in target:
                folder, previous = None, folder
            else:
                folder, previous = posixpath.normpath(posixpath.join(folder, target)), folder
        first = int(words[0].text in _OPENS_BLOCK)
        for program, word in zip(words, words[1:], strict=False):
            runs = "python" in program.text.lower() and word.unquoted.endswith(".py")
            if runs and words[0].text.lstrip("@") != "echo":
                yield folder, words[first:], word
