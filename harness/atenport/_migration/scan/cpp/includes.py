"""Takes TH and THC headers out, and puts in those that the edits need."""

import re
from collections.abc import Iterator

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.leftovers import remaining_name
from atenport._migration.scan.cpp.libm import PARAMETERS
from atenport._migration.scan.cpp.program import Program
from atenport._migration.scan.cpp.tokens import Directive

ATEN, CUDA_CONTEXT = "ATen/ATen.h", "ATen/cuda/CUDAContext.h"
_TH_HEADER = re.compile(
    r"(?:TH|THC|THNN|THCUNN)/[\w/-]+\.(?:h|hpp|cuh)|(?:THC?|THC?[A-Z][a-z]\w*)\.(?:h|hpp|cuh)"
)
_STUBS = {"THCAtomics.cuh": "ATen/cuda/Atomic.cuh", "THCDeviceUtils.cuh": "ATen/ceil_div.h"}
_WARP_HELPERS = re.compile(r"WARP_(?:SHFL|BALLOT|SYNC)\w*|ACTIVE_MASK|doLdg")
_UMBRELLAS = {ATEN, "torch/extension.h", "torch/torch.h", "torch/all.h", "torch/types.h"}
_PROVIDERS = {
    ATEN: _UMBRELLAS,
    "c10/util/Exception.h": _UMBRELLAS | {CUDA_CONTEXT},
    "c10/cuda/CUDAException.h": {CUDA_CONTEXT},
    "ATen/cuda/Exceptions.h": {CUDA_CONTEXT},
    "c10/util/Logging.h": {"torch/extension.h", "torch/torch.h", "torch/all.h"},
    "c10/cuda/CUDAStream.h": {CUDA_CONTEXT},
    "stdexcept": _UMBRELLAS,
    "string": _UMBRELLAS,
    "cfloat": {"float.h"},
}
_MATH = {*PARAMETERS, "isnan", "isinf", "isfinite", "signbit"}
_CUDA = (".cu", ".cuh")  # nvcc includes math.h by itself.
_FLOAT_LIMITS = re.compile(r"(?:FLT|DBL)_(?:MAX|MIN|EPSILON)")


def th_includes(program: Program, file: CppFile) -> Iterator[Directive]:
    for directive in file.tokens.directives:
        if _TH_HEADER.fullmatch(directive.header) and not program.resolve(file, directive):
            yield directive


def rewrite_includes(program: Program) -> None:
    """A header stays while anything compiled with it still uses TH."""
    still_legacy = program.compiled_with(f for f in program if remaining_name(f) is not None)
    with_warps = program.compiled_with(file for file in program if file.matching(_WARP_HELPERS))
    with_limits = program.compiled_with(file for file in program if file.matching(_FLOAT_LIMITS))
    with_math = program.compiled_with(filter(_calls_overloaded_math, program))
    for file in program:
        for directive in th_includes(program, file):
            header, at = directive.header, directive.span.start
            name = header.rpartition("/")[2]
            rule = "stub-header" if name in _STUBS else "th-header"
            if at in file.gone:
                continue
            if "Generate" in name:
                file.leave("generic-file", at, subject=header)
            elif file in still_legacy and name != "THCAtomics.cuh":
                file.leave(rule, at, "it can go once nothing uses TH", header)
            elif file.mend(rule, at, header):
                file.remove(at, directive.span.stop - 1)
                file.need(_STUBS.get(name, CUDA_CONTEXT if "THC" in header else ATEN), at)
                if name == "THCDeviceUtils.cuh" and file in with_warps:
                    file.need("ATen/cuda/DeviceUtils.cuh", at)
                if name not in _STUBS and file in with_limits:  # TH included it.
                    file.need("cfloat", at)
                if name not in _STUBS and file in with_math and not file.path.endswith(_CUDA):
                    file.need("math.h", at)
        add_needed(program, file)


def _calls_overloaded_math(file: CppFile) -> bool:
    """TH included math.h, and ATen does not. Without it, `sqrt` of a float is a double."""
    calls = (index for index in file.tokens.where(_MATH) if file.words[index + 1] == "(")
    return any(file.words[index - 2 : index] != ["std", "::"] for index in calls)


def add_needed(program: Program, file: CppFile) -> None:
    if not file.needs:
        return
    tokens = file.tokens
    present = [d for d in tokens.directives if d.header and d.span.start not in file.gone]
    legacy = list(th_includes(program, file))
    added: list[Directive] = []
    # Those that provide others come first.
    for header in sorted(file.needs, key=lambda each: (each not in (ATEN, CUDA_CONTEXT), each)):
        providers = _PROVIDERS.get(header, set()) | {header}
        for use in sorted(file.needs[header]):
            conditions = tokens.conditions_at(use)
            # In a block of includes, a later one serves as well as an earlier one.
            limit = _end_of_includes(file, use)
            if not any(
                d.header in providers
                and d.span.start <= limit
                and _covers(file, d.conditions, conditions)
                for d in present + added
            ):
                added.append(_include(file, header, use, legacy))


def _covers(file: CppFile, outer: tuple[int, ...], inner: tuple[int, ...]) -> bool:
    """Whether code under the `inner` conditions is compiled only when that under `outer` is."""

    def test(index: int) -> str | int:
        opening = file.tokens.directive_at(index)
        is_first_branch = opening and opening.name.startswith("if")
        return file.tokens.spelling(opening.span) if opening and is_first_branch else index

    return inner[: len(outer)] == outer or [*map(test, inner[: len(outer)])] == [*map(test, outer)]


def _end_of_includes(file: CppFile, index: int) -> int:
    while (directive := file.tokens.directive_at(index)) and directive.header:
        index = directive.span.stop
    return index


def _include(file: CppFile, header: str, use: int, legacy: list[Directive]) -> Directive:
    """Goes where a TH header was, or else after the last include that comes before the use."""
    tokens = file.tokens
    line = f"#include {header}\n" if header.startswith('"') else f"#include <{header}>\n"
    conditions = tokens.conditions_at(use)

    def usable(directive: Directive) -> bool:
        at = directive.span.start
        outside = at == 0 or tokens.enclosing(at) is None  # Not in `extern "C" {`, say.
        return at <= use and outside and _covers(file, directive.conditions, conditions)

    candidates = [directive for directive in legacy if usable(directive)]
    if candidates:
        anchor = next((each for each in candidates if each.span.start == use), candidates[0])
        file.insert_lines(file.line_start(tokens.starts[anchor.span.start]), line)
        return Directive("include", anchor.span, anchor.conditions, header)
    earlier = [d for d in _preamble(file) if d.span.stop <= use and usable(d)]
    outer = earlier[-1].conditions if earlier else ()
    # A build without CUDA must not meet a CUDA header.
    if "cuda" in header.lower() and len(conditions) > len(outer):
        opening = tokens.directive_at(conditions[len(outer)])
        if opening and opening.name.startswith("if") and not file.path.endswith((".cu", ".cuh")):
            line = f"{tokens.spelling(opening.span)}\n{line}#endif\n"
            outer = conditions[: len(outer) + 1]
    following = earlier[-1].span.stop if earlier else 0
    file.insert_lines(_line_before(file, following), line)
    return Directive("include", range(following, following), outer, header)


def _preamble(file: CppFile) -> Iterator[Directive]:
    """The includes before any macro that could upset torch's headers, and the include guard."""
    words, previous = file.words, None
    for directive in file.tokens.directives:
        at = directive.span.start
        if directive.name == "define":
            if not previous or previous.name != "ifndef" or words[at - 1] != words[at + 2]:
                if len(directive.span) > 3:
                    return
                continue
            yield directive
        elif directive.header or (directive.name == "pragma" and at == 0):
            yield directive
        previous = directive


def _line_before(file: CppFile, index: int) -> int:
    """The first start of a line after the previous token, and outside any comment."""
    tokens = file.tokens
    if index == 0:
        start = file.line_start(tokens.starts[0])
        return start if not file.text[start : tokens.starts[0]].strip() else file.line_starts[0]
    return tokens.line_after(index - 1)
