"""Replaces the calls that the table gives a template for."""

import re
from collections.abc import Iterator

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.messages import streamed
from atenport._migration.scan.helpers.files import DEVICE_TENSOR, need_helpers
from atenport._migration.scan.rules import RULES, Rule

_CONTEXT_MEMBERS = {
    "getCurrentCUDAStream": "getCurrentCUDAStream",
    "getCurrentCUDAStreamOnDevice": "getCurrentCUDAStream",
    "getCurrentDeviceProperties": "getCurrentDeviceProperties",
    "getDeviceProperties": "getDeviceProperties",
}
_CHECKS = ("TORCH_CHECK(", "TORCH_CHECK_INDEX(", "TORCH_INTERNAL_ASSERT(")
STATE_GETTERS = ("lazyInitCUDA", "getTHCState")
_PLAIN = re.compile(rf"(\w+(::|\.|->)|::)*(\w+|globalContext\(\)\.({'|'.join(STATE_GETTERS)})\(\))")
_TEMPLATES: dict[str, tuple[Rule, dict[int | None, str]]] = {}
for _rule in RULES.values():
    for _call, _template in _rule.calls.items():
        _name, _, _count = _call.partition("/")
        # Tensors are converted only with a whole extension, and the others are no plain names.
        if _rule.group != "ffi" and _name.isidentifier() and _rule.name != "moved-header":
            _TEMPLATES.setdefault(_name, (_rule, {}))[1][int(_count) if _count else None] = (
                _template
            )


def rewrite_calls(file: CppFile) -> None:
    _unwrap_checked_allocations(file)
    for index in file.uses(_TEMPLATES):
        _rewrite_call(file, index)
    _device_tensors(file)
    for first, member in context_calls(file, tuple(_CONTEXT_MEMBERS)):
        name = file.words[member]
        if file.mend("current-stream", member, f"globalContext().{name}"):
            file.replace(first, member, f"at::cuda::{_CONTEXT_MEMBERS[name]}")
            file.need(RULES["current-stream"].header, member)


def _device_tensors(file: CppFile) -> None:
    for index in file.uses(["THCDeviceTensor"]):
        if file.mend("device-tensor", index):
            file.gone.add(index)  # The name stays, and is the project's own from now on.
            file.need(f'"{DEVICE_TENSOR}"', index)
    for index in file.uses(["toDeviceTensor"]):
        takes_state = file.tokens.reads(file.angle_partner(index + 1, 1) + 1, "(", "state", ",")
        if takes_state and all(function.name != "toDeviceTensor" for function in file.functions):
            file.leave("device-tensor", index, "construct one from a pointer, sizes and strides")


def context_calls(file: CppFile, members: tuple[str, ...]) -> Iterator[tuple[int, int]]:
    """The first token and the member of each `at::globalContext().member(`."""
    for index in file.tokens.where(members):
        if file.tokens.reads(index - 4, "globalContext", "(", ")", ".") and index not in file.gone:
            yield file.qualified_start(index - 4), index


def is_plain_state(file: CppFile, span: range) -> bool:
    """Whether an expression for the THCState can be dropped with no other effect."""
    text = "".join(file.words[span.start : span.stop])
    return _PLAIN.fullmatch(text) is not None


def _rewrite_call(file: CppFile, index: int) -> None:
    rule, templates = _TEMPLATES[file.words[index]]
    template = templates.get(None, "")
    if template and "(" not in template:
        _rename(file, index, rule, template)
        return
    arguments = file.tokens.arguments(index + 1)
    if not arguments or not all(arguments):
        file.leave(rule.name, index, "it is not a plain call")
        return
    template = template or templates.get(len(arguments), "")
    closing = file.tokens.partner[index + 1]
    plain_first = is_plain_state(file, arguments[0])
    if not template or any(int(n) >= len(arguments) for n in re.findall(r"[$%](\d)", template)):
        file.leave(rule.name, index, f"it is not known with {len(arguments)} arguments")
    elif template.startswith((*_CHECKS, "*")) and not file.starts_statement(index):
        file.leave(rule.name, index, "its value is used")
    elif "raw_delete" in template and not file.starts_statement(index):
        file.leave(rule.name, index, "its error code is used")
    elif "$0" not in template and "THC" in file.words[index] and not plain_first:
        file.leave(rule.name, index, "its first argument may have an effect")
    elif "%" in template:
        _rewrite_printf(file, index, rule, template, arguments)
    elif file.mend(rule.name, index):
        if "..." in template:
            head = template.partition("...")[0]
            file.reshape(index, closing, f"{head}$0)", [range(index + 2, closing)])
        else:
            file.reshape(index, closing, template, arguments)
        _finish(file, index, rule, template)


def _rename(file: CppFile, index: int, rule: Rule, name: str) -> None:
    if file.words[index - 1] == name:  # `#define TORCH_CHECK AT_CHECK` serves an older torch.
        file.seen.add(index)
    elif file.mend(rule.name, index):
        file.replace(file.qualified_start(index) if "::" in name else index, index, name)
        _finish(file, index, rule, f"{name}(")


def _rewrite_printf(
    file: CppFile, index: int, rule: Rule, template: str, arguments: list[range]
) -> None:
    head, _, rest = template.partition("%")
    position = int(rest[0])
    edit = streamed(file, arguments[position], arguments[position + 1 :])
    if "$0" in template and any(_changes_a_variable(file, each) for each in arguments[1:]):
        file.leave(rule.name, index, "its message has an effect, which only a failure would keep")
    elif isinstance(edit, str):
        file.leave(rule.name, index, edit)
    elif file.mend(rule.name, index):
        first = edit()
        closing = file.tokens.partner[index + 1]
        kept = [*arguments[:position], range(first, closing)]
        file.reshape(index, closing, f"{head}${position})", kept)
        _finish(file, index, rule, template)


def _changes_a_variable(file: CppFile, span: range) -> bool:
    pairs = (file.tokens.spelling(range(index, index + 2)) for index in span)
    return "=" in file.words[span.start : span.stop] or not {"++", "--"}.isdisjoint(pairs)


def _finish(file: CppFile, index: int, rule: Rule, template: str) -> None:
    file.need(rule.header, index)
    need_helpers(file, template, index)
    closing = file.tokens.partner.get(index + 1)
    # These macros are a bare `if`, so the semicolon after one would cut off an `else`.
    if template.startswith(_CHECKS) and closing and file.tokens.reads(closing + 1, ";", "else"):
        file.insert(index, "{ ")
        file.append(closing + 1, " }")


def _unwrap_checked_allocations(file: CppFile) -> None:
    """The allocator throws, where old THCudaMalloc and THCudaFree returned an error code."""
    for index in file.uses(("THCudaMalloc", "THCudaFree")):
        arguments = file.tokens.arguments(index + 1)
        if not arguments or not all(arguments) or not file.starts_statement(index - 2):
            continue
        rule, templates = _TEMPLATES[file.words[index]]
        closing = file.tokens.partner[index + 1] + 1
        if (
            file.words[index - 2].lower().startswith(("thcudacheck", "cuda_check", "c10_cuda_c"))
            and file.tokens.partner.get(closing) == index - 1
            and len(arguments) in templates
            and is_plain_state(file, arguments[0])
        ):
            file.seen.add(index - 2)
            if file.mend(rule.name, index):
                file.reshape(index - 2, closing, templates[len(arguments)], arguments)
                file.need(rule.header, index)
