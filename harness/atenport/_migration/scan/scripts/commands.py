"""Follows a shell script or a Makefile through its variables and folders, without running it.

What only a shell could work out stays in a word with its `$`.
"""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from atenport._migration.scan.scripts.file import SUBSTITUTION, ScriptFile, Word
from atenport._migration.scan.scripts.flags import options

_KEYWORDS = {"if", "then", "else", "elif", "do", "export", "time", "exec", "sudo", "{"}
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})")
_MAKE_ASSIGNMENT = re.compile(r"(?s)(\w+) ?([:?+]?)= ?(.*)")
_SOURCE_SUFFIXES = (".cu", ".c", ".cc", ".cpp", ".cxx")
_STEP_OR_LANGUAGE = re.compile(r"-c|--compile|--?(shared|lib|x)")
_MAX_VALUE = 10_000  # A variable that is doubled on each line would fill the memory.


@dataclass
class Command:
    script: ScriptFile
    words: list[Word]  # From the program's name on.
    arguments: list[str]  # As the program gets them, with its name first.
    folder: str
    is_folder_known: bool


@dataclass
class Compilation:
    """What one nvcc command asks for."""

    command: Command
    output: str | None
    sources: list[str]
    flags: list[str]
    link_flags: list[str]
    unknown: list[str]  # Left out of the flags, each with its option.


def commands(script: ScriptFile, start: str) -> Iterator[Command]:
    """`start` is the absolute folder in which the script is run."""
    here = previous = (start, True)
    outer: list[tuple[str, bool]] = []  # Where each open subshell or pushd began.
    variables: dict[str, str] = {}
    end = 0
    for words in script.commands if script.language != "cmake" else ():
        for mark in re.sub("#.*", "", script.text[end : words[0].start]):
            if mark == "(":
                outer.append(here)
            elif mark == ")" and outer:
                here = outer.pop()
            elif mark == "\n" and script.language == "make":
                here = (start, True)  # Each line of a recipe has a shell of its own.
        end, variables["PWD"] = words[-1].end, here[0]
        if script.language == "make" and _assign_as_make(words, variables):
            continue
        while words and (words[0].text in _KEYWORDS or re.match(r"\w+=", words[0].text)):
            name, _, value = words[0].text.partition("=")
            variables[name], words = " ".join(_expanded(value, variables))[:_MAX_VALUE], words[1:]
        arguments = [part for word in words for part in _expanded(word.text, variables)]
        match [part.lstrip("@") for part in arguments]:
            case ["cd", "-"]:
                here, previous = previous, here
            case ["popd"] if outer:
                here = outer.pop()
            case ["cd" | "pushd" as program, target, *_]:
                outer += [here] * (program == "pushd")
                is_known = "$" not in target
                moved = os.path.normpath(os.path.join(here[0], target)) if is_known else start
                here, previous = (moved, here[1] and is_known), here
            case [_, *_]:
                yield Command(script, words, arguments, *here)


def compilations(script: ScriptFile, start: str) -> Iterator[Compilation]:
    for command in commands(script, start):
        if re.search(r"(?i)nvcc(\w*\}|[A-Z_]*)$", command.arguments[0]):
            yield _compilation(command)


def _assign_as_make(words: list[Word], variables: dict[str, str]) -> bool:
    found = _MAKE_ASSIGNMENT.fullmatch(" ".join(word.text for word in words))
    if found:
        name, operator, value = found.groups()
        earlier = [variables.get(name, "")] if operator == "+" else []
        variables[name] = " ".join(earlier + _expanded(value, variables))[:_MAX_VALUE]
    return bool(found)


def _expanded(text: str, variables: dict[str, str]) -> list[str]:
    def output(substitution: re.Match[str]) -> str:
        inner = substitution[0].strip("$()`")
        if inner.isidentifier() and inner != "pwd":  # A variable, in a Makefile.
            return f"${{{inner}}}"
        if "nvcc" in inner:
            return "nvcc"
        return "${PWD}" if re.search(r"\b(pwd|dirname)\b", inner) else "${UNKNOWN}"

    def value(use: re.Match[str]) -> str:
        return variables.get(use[1] or use[2], use[3] or use[0])

    text = re.sub(SUBSTITUTION, output, re.sub(r"\\\r?\n", "", text))
    try:
        return shlex.split(_VARIABLE.sub(value, text))
    except ValueError:  # A variable holds half of a pair of quotes.
        return ["${UNKNOWN}"]


def _compilation(command: Command) -> Compilation:
    found = Compilation(command, None, [], [], [], [])
    words = takewhile(lambda word: not re.match(r"\d?>", word), command.arguments[1:])
    for option in options(words):
        word = "".join(option)
        if option[0] in ("-o", "--output-file"):
            found.output = option[1]
        elif word.endswith(_SOURCE_SUFFIXES) and not word.startswith("-"):
            found.sources.append(word)
        elif "$" in word:
            found.unknown.append(word)
        elif word.startswith(("-l", "-L")) and word not in ("-lib", "-lineinfo"):
            found.link_flags += [word] if "-c" not in command.arguments else []
        elif not _STEP_OR_LANGUAGE.fullmatch(option[0]):
            found.flags += option
    return found
