"""Writes pybind11 bindings for the functions that an extension's headers declare."""

import posixpath
import re
from collections.abc import Iterator

from atenport._scan.cpp.file import CppFile
from atenport._scan.cpp.tensors import ELEMENTS, TENSOR_TYPE
from atenport._scan.ffi.dialect import CPP_KEYWORDS, prototypes
from atenport._scan.ffi.extension import Extension, NeedsAPerson

_NUMBER = re.compile(
    r"const|signed|unsigned|char|short|int|long|float|double|bool|_Bool|size_t|ptrdiff_t|u?int\d+_t"
)
_OPENING = """\
// Python bindings for {name}.

#include <torch/extension.h>

{includes}
namespace {{

// The functions read raw pointers, so each tensor has to be of the kind that they expect.
void expect(const at::Tensor& tensor, const char* name, at::ScalarType dtype, at::DeviceType on) {{
  TORCH_CHECK_TYPE(
      tensor.scalar_type() == dtype && tensor.device().type() == on,
      name, " must be a ", dtype, " tensor on ", on, ", but is ", tensor.toString());
}}

}} // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{
"""


def bindings(extension: Extension, path: str) -> str:
    cuda = extension.cuda.headers
    cpu = extension.cpu.headers if extension.cpu else cuda
    includes, definitions = "", ""
    for header in dict.fromkeys(cpu + cuda):
        relative = posixpath.relpath(f"/{header.path}", f"/{posixpath.dirname(path)}")
        test = "" if header in cpu and header in cuda else "ifdef" if header in cuda else "ifndef"
        wrapped = f"#{test} WITH_CUDA\n{{}}#endif\n" if test else "{}"
        includes += wrapped.format(f'#include "{relative}"\n')
        definitions += wrapped.format("".join(_definitions(header)))
    return _OPENING.format(name=extension.name, includes=includes) + definitions + "}\n"


def _definitions(header: CppFile) -> Iterator[str]:
    words = header.words
    for first, opening in prototypes(header):
        name = words[opening - 1]
        result = [word for word in words[first : opening - 1] if word not in ("extern", '"C"')]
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
        yield from (f"    {check}\n" for _, _, check in parameters if check)
        yield "    at::NoGradGuard no_grad;\n"
        arguments = ", ".join(variable for _, variable, _ in parameters)
        yield f"    return ::{name}({arguments});\n  }});\n"


def _parameter(words: list[str], fallback: str, function: str) -> tuple[str, str, str]:
    """Its C++ type, its name, and the check of a tensor."""
    is_named = len(words) > 1 and words[-1].isidentifier() and not _NUMBER.fullmatch(words[-1])
    kind, name = (words[:-1], words[-1]) if is_named else (words, fallback)
    name = fallback if name in ("expect", "no_grad", *CPP_KEYWORDS) else name
    core = [word for word in kind if word not in ("const", "struct")]
    if core[1:] == ["*"] and (tensor := TENSOR_TYPE.fullmatch(core[0])):
        dtype, device = ELEMENTS[tensor["element"]][1], "kCUDA" if tensor["cuda"] else "kCPU"
        return "at::Tensor", name, f'expect({name}, "{name}", at::{dtype}, at::{device});'
    if kind == ["const", "char", "*"]:
        return "const char*", name, ""
    if core and all(map(_NUMBER.fullmatch, core)):
        return " ".join(core).replace("_Bool", "bool"), name, ""
    raise NeedsAPerson(
        f"{function} takes or returns `{' '.join(kind)}`, which needs its own binding"
    )
