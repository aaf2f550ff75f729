"""How a schema's types are written in ATen's C++, in TH's C, and as a first example in Python."""

import re

from atenport._ports.schema import Parameter

_IN_ATEN = {
    "int": "int64_t",
    "float": "double",
    "bool": "bool",
    "str": "std::string",
    **{name: f"c10::{name}" for name in ("SymInt", "SymFloat", "SymBool", "DeviceIndex")},
}
_AS_ARGUMENT = {
    "Tensor[]": "at::TensorList",
    "Tensor?[]": "const c10::List<std::optional<at::Tensor>>&",
    "int[]": "at::IntArrayRef",
    "int[]?": "at::OptionalIntArrayRef",
    "SymInt[]": "c10::SymIntArrayRef",
    "SymInt[]?": "at::OptionalSymIntArrayRef",
    "bool[]": "c10::List<bool>",
    "bool[]?": "std::optional<c10::List<bool>>",
    "str": "std::string_view",
    "str?": "std::optional<std::string_view>",
}
_IN_TH = {"Scalar": "real", "int": "int64_t", "float": "double", "bool": "int"}
_INDICES = re.compile(r"(\w+_)?(index|indices|offsets|lengths|pivots|sorter)")
_EXAMPLES = {
    "Tensor": "torch.randn(4, 33)",
    **{"Scalar": "2.5", "int": "1", "float": "0.5", "SymFloat": "0.5", "DeviceIndex": "0"},
    **{"bool": "True", "SymBool": "True", "str": '""', "ScalarType": "torch.float32"},
    **{"Layout": "torch.strided", "MemoryFormat": "torch.contiguous_format"},
    "Device": 'torch.device("cpu")',
}


def as_value(declared: str, list_type: str = "std::vector") -> str:
    if declared.endswith("?"):
        return f"std::optional<{as_value(declared[:-1], list_type)}>"
    if flags := re.fullmatch(r"bool\[(\d+)]", declared):
        return f"std::array<bool, {flags[1]}>"
    if declared.endswith("]"):
        return f"{list_type}<{as_value(declared.rpartition('[')[0])}>"
    return _IN_ATEN.get(declared, f"at::{declared}")


def as_argument(parameter: Parameter) -> str:
    declared = re.sub(r"(?<!bool)\[\d+]", "[]", parameter.declared)
    spelt = as_value(declared, "at::ArrayRef")
    by_reference = parameter.type in ("Tensor", "Scalar") and not parameter.is_list
    return _AS_ARGUMENT.get(declared, f"const {spelt}&" if by_reference else spelt)


def is_index(parameter: Parameter) -> bool:
    """A guess from its name, since a schema gives no dtypes."""
    return parameter.type == "Tensor" and bool(_INDICES.fullmatch(parameter.name))


def in_th(parameter: Parameter, library: str) -> str | None:
    """None for what TH had no word for, such as a dtype or a layout."""
    if parameter.type == "Tensor":
        long = "THCudaLong" if library == "THC" else "THLong"
        element = f"{long if is_index(parameter) else library}Tensor*"
    elif parameter.type == "str":
        return None if parameter.is_list else "const char*"
    elif parameter.type in _IN_TH:
        element = _IN_TH[parameter.type]
    else:
        return None
    return element + "*" * parameter.is_list


def as_example(parameter: Parameter) -> str:
    element = _EXAMPLES.get(parameter.type, "None")
    element = "torch.randint(4, (4, 33))" if is_index(parameter) else element
    size = re.search(r"\[(\d+)]", parameter.declared)
    count = int(size[1]) if size else 2 if parameter.type == "Tensor" else 1
    return f"[{', '.join([element] * count)}]" if parameter.is_list else element
