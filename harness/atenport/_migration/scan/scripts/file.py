"""A shell script, a Makefile or a CMake file, as commands made of words."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from atenport._migration.scan.scripts.flags import old_flags, rewrite_architecture_list
from atenport._migration.scan.source import ParseError, Source
from atenport._migration.scan.tree import language_of

SUBSTITUTION = r"\$\((?:[^()\r\n]|\([^()\r\n]*+\))*+\)|`[^`\r\n]*+`"
_SHELL = re.compile(
    rf"""(?P<space>(?:[ \t\ufeff]|\\\r?\n)++) | (?P<comment>\#[^\r\n]*) | (?P<end>[\r\n;&|()]+)
    | <<-?[ \t]*["'\\]?(?P<here>[A-Za-z_]\w*)["']?.*?(?:^\t*(?P=here)\r?$|\Z)
    | (?P<word>(?:"(?:{SUBSTITUTION}|[^"\\]|\\.)*+"|'[^']*+'|{SUBSTITUTION}|\\[^\r\n]|>&
      |[^\s"';&|()\\])++) | .""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_CMAKE = re.compile(
    r"""(?P<space>[\s(\ufeff]++) | (?P<comment>\#\[\[.*?(?:\]\]|\Z)|\#[^\r\n]*) | (?P<end>\))
    | (?P<word>(?:"(?:[^"\\]|\\.)*+"|\\.|[^\s"()\#])++) | .""",
    re.VERBOSE | re.DOTALL,
)
_BUILDS_FOR_TORCH = re.compile(r"(?i)nvcc|torch|cuda|setup\.py")
_PRINTS = re.compile(r"(?i)@?(echo|printf|message|info|warning|error)$|\$\((info|warning|error) ")
_ARCHITECTURE_LIST = re.compile(r"""TORCH_CUDA_ARCH_LIST=["']?([\w.+; ]*)""")


class Word(NamedTuple):
    text: str
    start: int
    end: int

    @property
    def unquoted(self) -> str:
        return self.text.replace('"', "").replace("'", "")


class ScriptFile(Source):
    def __init__(self, path: str, data: bytes, enabled: Collection[str]) -> None:
        super().__init__(path, data, enabled)
        self.language = language_of(path)
        self.commands = [command for command in self._commands() if command]
        self.removed: set[int] = set()  # Where the commands that are taken out start.

    def _commands(self) -> Iterator[list[Word]]:
        command: list[Word] = []
        for found in (_CMAKE if self.language == "cmake" else _SHELL).finditer(self.text):
            if found["word"]:
                command.append(Word(found[0], *found.span()))
            elif found["end"]:
                yield command
                command = []
            elif found[0] in "\"'" and self.language != "make":
                raise ParseError(found.start(), "a quote is never closed")
        yield command


def rewrite_script(file: ScriptFile) -> None:
    if not _BUILDS_FOR_TORCH.search(file.text):
        return
    for command in file.commands:
        is_removed = any(word.start in file.removed for word in command)
        if is_removed or any(_PRINTS.match(w.text) for w in command[:2]):
            continue
        _remove_flags(file, command)
        for word, following in zip(command, [*command[1:], None], strict=True):
            if listed := _ARCHITECTURE_LIST.match(word.text):
                rewrite_architecture_list(file, word.start + listed.start(1), listed[1])
            elif (
                file.language == "cmake"
                and word.text.endswith(("CXX_STANDARD", "CUDA_STANDARD"))
                and following
                and following.text in ("98", "11", "14", "17")
                and file.mends("cxx-standard", word.start, f"{word.text} {following.text}")
            ):
                file.edit(following.start, following.end, "20")


def _remove_flags(file: ScriptFile, command: list[Word]) -> None:
    start, end = command[0].start, command[-1].end
    for flag in old_flags(file.text[start:end]):
        first, last = start + flag.start, start + flag.end
        if not any(word.start <= first < word.end for word in command):
            continue  # In a comment between CMake's arguments.
        if not file.mends(flag.rule, first, " ".join(flag.text.replace("\\", "").split())):
            continue
        if any(word.start == first - 1 and word.end == last + 1 for word in command[1:]):
            first, last = first - 1, last + 1  # With its quotes, or an empty argument is left.
        rest = file.text[last : file.next_line_start(last)]
        if rest.strip() == "\\" and not file.text[file.line_start(first) : first].strip():
            file.edit(file.line_start(first), last + len(rest), "")
        elif not rest.strip() and not file.text[file.line_start(first) : first].strip():
            # An empty line has to stay where the one before it ends in a backslash.
            file.edit(file.line_start(first), last, "")
        else:
            file.erase_word(first, last)
