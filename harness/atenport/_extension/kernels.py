"""Objects that were compiled apart, by a make.sh or a Makefile, and the sources they came from.

Shell scripts are read and never run. An object that none explains is matched to a source by name.
"""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from atenport._extension.build_copy import files_in

_SOURCE_SUFFIXES = (".cu", ".c", ".cc", ".cpp", ".cxx")
_SEPARATORS = {";", "&&", "||", "|", "&", "(", ")"}
_KEYWORDS = {"if", "then", "else", "elif", "do", "export", "time", "exec", "sudo", "{"}
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})")
_SUBSTITUTION = re.compile(r"\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`")
_STEPS = {"-c", "--compile", "-shared", "--shared", "-lib", "--lib"}


@dataclass(frozen=True)
class Kernel:
    """One nvcc command."""

    output: Path
    sources: tuple[Path, ...]
    flags: tuple[str, ...]
    folder: Path


def kernels_in_scripts(root: Path) -> list[Kernel]:
    return [
        kernel
        for script in files_in(root, ".sh")
        for kernel in kernels_in(script.read_text(errors="replace"), script.parent, root)
    ]


def kernels_in(script: str, start: Path, root: Path) -> Iterator[Kernel]:
    folder, variables = start, {"PWD": str(start)}
    for words in _commands(script):
        words = [_VARIABLE.sub(lambda m: _value(m, variables), word) for word in words]
        while words and (words[0] in _KEYWORDS or re.match(r"\w+=", words[0])):
            name, _, value = words.pop(0).partition("=")
            variables[name] = value
        if words[:1] in (["cd"], ["pushd"]) and len(words) > 1:
            target = Path(os.path.normpath(folder / words[1]))
            folder = target if target.is_relative_to(root) and target.is_dir() else start
            variables["PWD"] = str(folder)
        elif words and words[0].lower().rstrip("}").endswith("nvcc"):
            # An unquoted variable may hold several flags.
            split = [p for w in words[1:] for p in (w.split() if w[:1] == "-" else [w])]
            if kernel := _kernel(split, folder, root):
                yield kernel


def kernel_for(output: Path, known: list[Kernel], root: Path) -> Kernel | None:
    if exact := [kernel for kernel in known if kernel.output == output]:
        return exact[0]
    # A script may move its object, and CMake puts "<target>_generated_" before the name.
    stem = output.name.split(".")[0].rpartition("_generated_")[2]
    guesses = [kernel for kernel in known if kernel.output.name == output.name] or [
        Kernel(output, (source,), (), source.parent)
        for source in files_in(root, ".cu")
        if stem in (source.stem, f"lib{source.stem}", f"{source.stem}_cu")
    ]
    return max(guesses, key=lambda k: len(os.path.commonpath([k.sources[0], output])), default=None)


def _commands(script: str) -> Iterator[list[str]]:
    script = script.replace("\r\n", "\n").replace("\\\n", " ")
    script = _SUBSTITUTION.sub(lambda m: "nvcc" if "nvcc" in m[0] else _output_of(m[0]), script)
    for line in script.splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        try:
            tokens = [*lexer, ";"]
        except ValueError:  # A quote that closes on another line.
            continue
        words: list[str] = []
        for token in tokens:
            if token in _SEPARATORS:
                yield words
                words = []
            else:
                words.append(token)


def _output_of(substitution: str) -> str:
    return "${PWD}" if re.search(r"\b(pwd|dirname)\b", substitution) else "${UNKNOWN}"


def _value(use: re.Match[str], variables: dict[str, str]) -> str:
    return variables.get(use[1] or use[2], use[3] or use[0])


def _kernel(arguments: list[str], folder: Path, root: Path) -> Kernel | None:
    output, flags, sources = None, list[str](), list[Path]()
    words = iter(arguments)
    for word in words:
        if re.match(r"\d?>", word):
            break
        if word in ("-o", "--output-file"):
            output = next(words, None)
        elif word in ("-x", "--x"):
            next(words, None)
        elif word.endswith(_SOURCE_SUFFIXES) and not word.startswith("-"):
            sources += [folder / name for name in sorted(glob.glob(word, root_dir=folder))]
        elif "$" in word:  # What the shell alone knows is left out, with its option.
            if not word.startswith("-") and flags[-1:] in (["-I"], ["-D"], ["-gencode"], ["-arch"]):
                flags.pop()
        elif word not in _STEPS and not word.startswith(("-l", "-L")):
            flags.append(word)
    sources = [Path(os.path.normpath(source)) for source in sources]
    if not sources or not all(source.is_relative_to(root) for source in sources):
        return None
    target = Path(os.path.normpath(folder / (output or f"{sources[0].stem}.o")))
    return Kernel(target, tuple(sources), tuple(flags), folder)
