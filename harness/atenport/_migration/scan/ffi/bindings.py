"""Writes the pybind11 bindings of a converted extension."""

import posixpath
import re
from collections.abc import Callable, Iterator

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.includes import ATEN
from atenport._migration.scan.cpp.tensors import ELEMENTS, TENSOR_TYPE
from atenport._migration.scan.ffi.dialect import CPP_KEYWORDS, prototypes
from atenport._migration.scan.ffi.extension import Extension, NeedsAPerson
from atenport._migration.scan.helpers.files import need_helpers

_NUMBER = re.compile(
    r"const|signed|unsigned|char|short|int|long|float|double|bool|_Bool|size_t|ptrdiff_t|u?int\d+_t"
)
_OPENING = """\
// Python bindings for {name}.

#include <torch/extension.h>

{includes}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{
"""


def bindings(
    extension: Extension, path: str, pointer_header: Callable[[], str] | None = None
) -> str:
    """`pointer_header` writes that helper beside `path`, and gives its name."""
    cuda = extension.cuda.headers
    cpu = extension.cpu.headers if extension.cpu else cuda
    includes, definitions = "", ""
    for header in dict.fromkeys(cpu + cuda):
        relative = posixpath.relpath(f"/{header.path}", f"/{posixpath.dirname(path)}")
        test = "" if header in cpu and header in cuda else "ifdef" if header in cuda else "ifndef"
        wrapped = f"#{test} WITH_CUDA\n{{}}#endif\n" if test else "{}"
        includes += wrapped.format(f'#include "{relative}"\n')
        definitions += wrapped.format("".join(_definitions(header)))
    if pointer_header and "old_th::Pointer" in definitions:
        includes += f'#include "{pointer_header()}"\n'
    return _OPENING.format(name=extension.name, includes=includes) + definitions + "}\n"


def need_arguments(extensions: list[Extension]) -> None:
    """The bindings get their helper through the header."""
    for header in {file for e in extensions for parts in e.variants for file in parts.headers}:
        for use in header.needs.get(ATEN, ()):
            need_helpers(header, "old_th::Argument", use)


def _definitions(header: CppFile) -> Iterator[str]:
    words = header.words
    for first, opening in prototypes(header):
        name = words[opening - 1]
        result = [word for word in words[first : opening - 1] if word not in ("extern", '"C"')]
        if "char" in result and "unsigned" not in result and "signed" not in result:
            raise NeedsAPerson(f"{name} returns bytes, which would become a str")
        if result != ["void"]:
            _parameter(result, "", name)
        declared = [
            words[each.start : each.stop] for each in header.tokens.arguments(opening) or ()
        ]
        parameters = [
            _parameter(each, f"argument{number}", name)
            for number, each in enumerate(declared, 1)
            if each != ["void"]
        ]
        signature = ", ".join(f"{kind} {variable}" for kind, variable, _ in parameters)
        yield f'  m.def("{name}", []({signature}) {{\n'
        # TH neither recorded a gradient, nor made a saved tensor seem changed.
        yield "    at::AutoDispatchBelowADInplaceOrView no_autograd;\n"
        arguments = ",".join(f"\n        {passed}" for _, _, passed in parameters)
        yield f"    return ::{header.instances.get(name, name)}({arguments});\n  }});\n"


def _parameter(words: list[str], fallback: str, function: str) -> tuple[str, str, str]:
    """Its C++ type, its name, and what the function is given."""
    is_named = len(words) > 1 and words[-1].isidentifier() and not _NUMBER.fullmatch(words[-1])
    kind, name = (words[:-1], words[-1]) if is_named else (words, fallback)
    name = fallback if name in ("no_autograd", *CPP_KEYWORDS) else name
    core = [word for word in kind if word not in ("const", "struct")]
    if core[1:] == ["*"] and (tensor := TENSOR_TYPE.fullmatch(core[0])):
        dtype, device = ELEMENTS[tensor["element"]][1], "kCUDA" if tensor["cuda"] else "kCPU"
        return (
            "at::Tensor",
            name,
            f'old_th::Argument({name}, "{name}", at::{dtype}, at::{device}).get()',
        )
    if kind == ["const", "char", "*"]:
        return "const char*", name, name
    points_to_numbers = core[-1:] == ["*"] and core[:-1] and all(map(_NUMBER.fullmatch, core[:-1]))
    if points_to_numbers and fallback and {"char", "bool", "_Bool"}.isdisjoint(core):
        return "pybind11::object", name, f"old_th::Pointer<{' '.join(core[:-1])}>({name}).get()"
    if core and all(map(_NUMBER.fullmatch, core)):
        return " ".join(core).replace("_Bool", "bool"), name, name
    raise NeedsAPerson(
        f"{function} takes or returns `{' '.join(kind)}`, which needs its own binding"
    )
