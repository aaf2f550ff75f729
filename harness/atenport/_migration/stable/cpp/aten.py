"""ATen's ops, from the list that comes with torch, and a stable wrapper for each."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from atenport._base.errors import SetupError

_ENTRY = re.compile(r"^- func: (\w+)(?:\.(\w+))?\((.*?)\) -> (.*)((?:\n(?!- ).*)*)", re.MULTILINE)
_ARGUMENT = re.compile(r"(\w+)(\([^)]*\))?([?\[\]\d]*) (\w+)(?:=(\[[^\]]*\]|[^,]+))?|\*")
_OPTIONS = ["dtype", "layout", "device", "pin_memory"]
_TYPES = {
    "Tensor": "Tensor",
    "Tensor[]": "torch::headeronly::HeaderOnlyArrayRef<Tensor>",
    "Tensor?[]": "std::vector<std::optional<Tensor>>",
    "int": "int64_t",
    "int[]": "IntArrayRef",
    "float": "double",
    "float[]": "torch::headeronly::HeaderOnlyArrayRef<double>",
    "bool": "bool",
    "str": "std::string",
    "ScalarType": "ScalarType",
    "MemoryFormat": "torch::headeronly::MemoryFormat",
    "Device": "torch::stable::Device",
    "Scalar": "stable_ops::Scalar",
}
_RESULTS = {"Tensor": "Tensor", "Tensor[]": "std::vector<Tensor>", "bool": "bool"}
_RESULTS |= {"int": "int64_t", "float": "double", "ScalarType": "ScalarType"}
_DEFAULTS = {"None": "std::nullopt", "True": "true", "False": "false", "Mean": "1"}
_DEFAULTS |= {"long": "ScalarType::Long"}
_DEFAULTS |= {"contiguous_format": "torch::headeronly::MemoryFormat::Contiguous"}
# These take a number that is on the CPU beside a tensor on a GPU, and keep all its digits.
_TAKES_CPU_NUMBERS = re.compile(r"(mul|div|true_divide|eq|ne|lt|le|gt|ge)(_|_out)?")


@dataclass(frozen=True)
class AtenArgument:
    type: str
    name: str
    default: str
    is_out: bool


@dataclass(frozen=True)
class AtenOverload:
    op: str
    overload: str
    arguments: tuple[AtenArgument, ...]
    results: tuple[str, ...]
    is_method: bool
    is_view: bool


@cache
def _table() -> dict[str, list[AtenOverload]]:
    """By the name in C++."""
    spec = find_spec("torchgen")
    if not (spec and spec.origin):
        raise SetupError("The stable rewrites read torch's list of ops. Run: pip install torch")
    listing = Path(spec.origin).with_name("packaged") / "ATen/native/native_functions.yaml"
    table = defaultdict(list)
    for op, overload, listed, returned, rest in _ENTRY.findall(listing.read_text()):
        arguments, by_keyword = [], False
        for kind, alias, suffix, name, default in _ARGUMENT.findall(listed):
            by_keyword |= not kind
            if kind:
                is_out = by_keyword and "!" in alias
                arguments.append(AtenArgument(_plain(kind + suffix), name, default, is_out))
        bare = re.sub(r"(?<=Tensor)\([^)]*\)", "", returned).strip("() ")
        results = tuple(_plain(each.split()[0]) for each in bare.split(",") if each)
        is_method = bool(re.search(r"variants:.*method", rest))
        is_view = "Tensor(a" in returned
        name = op + "_out" * any(each.is_out for each in arguments)
        table[name].append(
            AtenOverload(op, overload, tuple(arguments), results, is_method, is_view)
        )
    return dict(table)


def _plain(kind: str) -> str:
    return re.sub(r"\[\d+\]", "[]", kind.replace("SymInt", "int"))


def overloads(name: str) -> list[AtenOverload]:
    return _table().get(name, [])


def is_method(name: str) -> bool:
    return any(each.is_method for each in overloads(name))


def wrappers(name: str, counts: Collection[int]) -> list[str]:
    """Those that take one of these numbers of arguments. A Scalar rules out most that have one."""
    found: dict[tuple[str, ...], str] = {}
    for overload in overloads(name):
        if made := _wrapper(name, overload):
            declared, text = made
            needed = sum(" = " not in each for each in declared)
            if any(needed <= count <= len(declared) for count in counts):
                found.setdefault(tuple(re.sub(r" \w+( = .*)?$", "", d) for d in declared), text)
    return list(found.values())


def _wrapper(name: str, overload: AtenOverload) -> tuple[list[str], str] | None:
    if not all(each in _RESULTS for each in overload.results):
        return None
    target = _with_tensors_for_scalars(name, overload)
    declared, passed = list[str](), list[str]()
    try:
        for declaration, value, is_out in _parameters(name, overload, target):
            passed += [value]
            position = sum(each.is_out for each in overload.arguments[: len(passed) - 1])
            if declaration:
                declared.insert(position if is_out else len(declared), declaration)
    except KeyError:
        return None
    for index in reversed(range(len(declared) - 1)):  # Only the last ones may have defaults.
        if " = " not in declared[index + 1]:
            declared[index] = declared[index].partition(" = ")[0]
    results = [_RESULTS[each] for each in overload.results] or ["void"]
    result = results[0] if len(results) == 1 else f"std::tuple<{', '.join(results)}>"
    called = (target or overload).overload
    head = [f'"aten::{overload.op}"', f'"{called}"']
    call = f"stable_ops::call<{result}>(", [*head, *passed], ")"
    if any("Options" in each for each in declared) and result == "Tensor":
        call = f"options.tracked({call[0]}", call[1], "))"
    lines = [
        _filled(f"inline {result} {name}(", declared, ") {", ""),
        _filled(f"return {call[0]}", call[1], f"{call[2]};", "  "),
    ]
    return declared, "\n".join([*lines, "}"])


def _with_tensors_for_scalars(name: str, overload: AtenOverload) -> AtenOverload | None:
    wanted = [each.type.replace("Scalar", "Tensor") for each in overload.arguments]
    for other in overloads(name):
        kinds = [each.type for each in other.arguments]
        if other is not overload and [k.replace("ScalarT", "TensorT") for k in kinds] == wanted:
            return other
    return None


def _parameters(
    name: str, overload: AtenOverload, target: AtenOverload | None
) -> Iterator[tuple[str, str, bool]]:
    """Each declaration, what is passed for it, and if it is written. A KeyError if none can be."""
    names = [each.name for each in overload.arguments]
    has_options = set(_OPTIONS) <= set(names)
    tensors = [each.name for each in overload.arguments if each.type == "Tensor"]
    tensors = [each for each in tensors if each not in ("condition", "mask", "out")]
    for each in overload.arguments:
        kind, value = each.type.removesuffix("?"), each.name
        if has_options and value in _OPTIONS:
            declaration = "const stable_ops::Options& options = {}" * (value == "dtype")
            yield declaration, f"options.{value}_", False
            continue
        if kind == "Generator" or (each.type == "Scalar?" and each.default and not target):
            yield "", "std::nullopt", False
            continue
        cpp = _TYPES[kind]
        if kind == "Scalar":
            if not (target and tensors):
                raise KeyError(kind)
            value = _as_tensor(name, value, tensors[0])
        if each.type == "int[]?":
            cpp, value = "stable_ops::OptionalInts", f"{value}.list"
        elif each.type.endswith("?"):
            cpp = f"std::optional<{cpp}>"
        if kind in ("Tensor", "Tensor?[]", "str"):
            cpp = f"const {cpp}&"
        default = _DEFAULTS.get(each.default, each.default.replace("'", '"'))
        if each.type == "int[]" and default:
            default = f"{{{default.strip('[]')}}}"
        yield f"{cpp} {each.name}{f' = {default}' * bool(default)}", value, each.is_out


def _as_tensor(op: str, scalar: str, other: str) -> str:
    if re.fullmatch(r"(masked_)?fill_?", op):  # They promote nothing.
        return f"{scalar}.tensor()"
    how = "operand" if _TAKES_CPU_NUMBERS.fullmatch(op) else "operand_beside"
    return f"stable_ops::{how}({scalar}, {other})"


def _filled(opening: str, items: list[str], closing: str, indent: str) -> str:
    text = (
        opening + ", ".join(each.replace(" ", "\0") for each in items) + closing.replace(" ", "\0")
    )
    filled = textwrap.fill(
        text,
        100,
        initial_indent=indent,
        subsequent_indent=indent + "    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return filled.replace("\0", " ")
