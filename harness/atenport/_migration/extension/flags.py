"""Sorts a script's flags into those that are kept, those that name folders, and those dropped."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from atenport._migration.scan.scripts.flags import ARCHITECTURE_OPTIONS, options

_INCLUDE = re.compile(r"(?:-I|-isystem|--include-path)[ =]?(.+)")
# None changes a result, and each would slow the build or keep it from sharing cached work.
_NO_EFFECT = re.compile(r"-O[0-3s]?|-g\d?|-ggdb|-fPIC|-fpic|-w|-W(?![lp],|error)\S*")
_OUTDATED = re.compile(
    r"--?std[ =](c|gnu)\+\+(98|03|0x|11|1y|14|1z|17)|-Werror\S*|-D ?_GLIBCXX_USE_CXX11_ABI=\d"
    r"|--?(ccbin|compiler-bindir)[ =].*"
)
_ARCHITECTURE = re.compile(rf"--?({ARCHITECTURE_OPTIONS})[ =].*")
_FOR_HOST = re.compile(r"(?:-Xcompiler|--compiler-options)[ =]['\"]?(.*?)['\"]?")
# torch has loaded these, or the compatibility layer stands in for them.
_LOADED = re.compile(
    r"-l ?(TH|THC|ATen|_C|caffe2\w*|c10\w*|torch\w*|cudart|cublas|cusparse|curand|cufft|cusolver)"
)


@dataclass
class Flags:
    kept: list[str] = field(default_factory=list)
    includes: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)


def compile_flags(given: Iterable[str], compat: bool) -> Flags:
    flags = Flags()
    for words in _options(given):
        text = " ".join(words)
        inner = found[1] if (found := _FOR_HOST.fullmatch(text)) else text
        if include := _INCLUDE.fullmatch(text):
            flags.includes.append(include[1])
        elif compat and _ARCHITECTURE.fullmatch(text):
            flags.outdated.append("its own list of GPU architectures")
        elif compat and _OUTDATED.fullmatch(inner):
            flags.outdated.append(text)
        elif not _NO_EFFECT.fullmatch(inner):
            flags.kept += ["".join(words)] if words[0] in ("-D", "-U") else words
    return flags


def link_flags(given: Iterable[str]) -> list[str]:
    wanted = (words for words in _options(given) if not _LOADED.fullmatch(" ".join(words)))
    return [w for ws in wanted for w in (["".join(ws)] if ws[0] in ("-L", "-l") else ws)]


def _options(given: Iterable[str]) -> Iterator[list[str]]:
    """Each option with its value. torch gives flags to a shell, so one may hold several words."""
    return options(word for flag in given for word in _words(flag))


def _words(flag: str) -> list[str]:
    if re.match(r"-[DIL]\S", flag):
        return [flag]
    try:
        return shlex.split(flag)
    except ValueError:
        return [flag]
