"""Rewrites ATen's checks and its dispatch on dtypes."""

import re
from functools import partial

from atenport._migration.stable.cpp import syntax
from atenport._migration.stable.cpp.calls import Deferred
from atenport._migration.stable.cpp.draft import Draft
from atenport._migration.stable.cpp.names import MACROS
from atenport._migration.stable.rules import Remarks

_OF_TORCH = re.compile(r"(AT|TORCH|C10)_[A-Z\d_]+")
_STABLE = re.compile(
    r"TORCH_(EXTENSION_NAME|TARGET_VERSION|ABI_VERSION|FEATURE_VERSION|VERSION\w*|BOX|FN|API|SUCCESS"
    r"|ERROR_CODE_CHECK|SELECTIVE_\w+)|AT_(WRAP|EXPAND|FORALL\w+|(?!DISPATCH)\w*_TYPES\w*)"
    r"|C10_(?!CUDA|THROW)\w+"
)
_DISPATCH = re.compile(r"AT_DISPATCH_(CASE_)?(\w*?TYPES(?:_AND_COMPLEX)?)(_AND_HALF|_AND(\d?))?")
_TYPE = "torch::headeronly::ScalarType::"
_FAMILIES = {
    "FLOATING_TYPES": ["AT_FLOATING_TYPES"],
    "INTEGRAL_TYPES": ["AT_INTEGRAL_TYPES"],
    "ALL_TYPES": ["AT_ALL_TYPES"],
    "COMPLEX_TYPES": ["AT_COMPLEX_TYPES"],
    "ALL_TYPES_AND_COMPLEX": ["AT_ALL_TYPES_AND_COMPLEX"],
    "FLOATING_AND_COMPLEX_TYPES": ["AT_FLOATING_TYPES", "AT_COMPLEX_TYPES"],
    "REDUCED_FLOATING_TYPES": [f"{_TYPE}Half", f"{_TYPE}BFloat16"],
}
_COMPARING = {"EQ": "==", "NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}


def rewrite_macros(draft: Draft, own: set[str], remarks: Remarks) -> Deferred:
    """`own` are the names that the tree defines."""
    file, later = draft.file, Deferred()
    for at in file.tokens.where(file.matching(_OF_TORCH) - own):
        word, directive = file.words[at], file.tokens.directive_at(at)
        bracket = file.tokens.enclosing(at)
        if word == "AT_WRAP" and bracket and file.words[bracket - 1] == "AT_DISPATCH_V2":
            draft.put(at, at, "")  # The stable macro expands it too early to hide a comma.
        if _STABLE.fullmatch(word) or at in file.gone or (directive and directive.name != "define"):
            continue
        opening = syntax.opening_after(file, at)
        closing = file.tokens.partner[opening] if opening else at
        dispatch = _DISPATCH.fullmatch(word)
        if opening and dispatch and dispatch[2] in _FAMILIES:
            later.append((closing, partial(_dispatch, draft, at, dispatch)))
        elif opening and (word == "AT_ERROR" or (word in MACROS and _always_fails(draft, opening))):
            later.append((closing, partial(_throw, draft, at)))
        elif opening and word.startswith("TORCH_CHECK_") and word[12:] in _COMPARING:
            later.append((closing, partial(_comparison, draft, at, _COMPARING[word[12:]])))
        elif word in MACROS:
            draft.put(at, at, MACROS[word])
        else:
            remarks.leave(file, at, "aten")
            continue
        remarks.mend(file, at, "aten")
        if word in ("TORCH_CHECK_TYPE", "TORCH_CHECK_NOT_IMPLEMENTED"):
            remarks.leave(file, at, "error-type")
        if opening and not dispatch and not word.startswith(("AT_DISPATCH", "TORCH_LIBRARY")):
            later.append((closing - 1, partial(_name_devices, draft, opening, word != "AT_ERROR")))
    return later


def _always_fails(draft: Draft, opening: int) -> bool:
    file = draft.file
    is_plain = file.words[opening - 1] not in ("TORCH_CHECK_VALUE", "TORCH_CHECK_INDEX")
    return is_plain and file.tokens.reads(opening + 1, "false", ",")


def _throw(draft: Draft, at: int) -> None:
    file = draft.file
    parts = syntax.items(file, at + 1)[file.words[at] != "AT_ERROR" :]
    is_text = len(parts) == 1 and file.words[parts[0].start].startswith('"')
    first = parts[0].start if parts else at + 2
    breaks_line = "\n" in file.tokens.gaps[first]
    draft.put(at, first - 1, "throw std::runtime_error(" + "stable_ops::str(" * (not is_text))
    draft.append(file.tokens.partner[at + 1], ")" * (not is_text))
    if not breaks_line:
        draft.close_up(first)


def _comparison(draft: Draft, at: int, sign: str) -> None:
    left, *_ = syntax.items(draft.file, at + 1)
    draft.put(at, at + 1, "STD_TORCH_CHECK((")
    draft.put(left.stop, left.stop, f") {sign} (")
    draft.close_up(left.stop + 1)
    draft.append(draft.file.tokens.partner[at + 1], ")")


def _name_devices(draft: Draft, opening: int, has_condition: bool) -> None:
    """A stable device cannot be written to a stream."""
    file = draft.file
    for part in syntax.items(file, opening)[has_condition:]:
        if re.search(r"\.device\(\)(\.type\(\))?$", "".join(file.words[part.start : part.stop])):
            draft.prepend(part.start, "stable_ops::name_of(")
            draft.append(part.stop - 1, ")")


def _dispatch(draft: Draft, at: int, form: re.Match[str]) -> None:
    file = draft.file
    arguments, closing = syntax.items(file, at + 1), file.tokens.partner[at + 1]
    count = 0 if form[3] in (None, "_AND_HALF") else int(form[4] or 1)
    types = [name if "::" in name else f"AT_EXPAND({name})" for name in _FAMILIES[form[2]]]
    types += [f"{_TYPE}Half"] * (form[3] == "_AND_HALF") + list(map(draft.text, arguments[:count]))
    if count:
        first = arguments[count].start
        draft.drop(range(at + 2, first))
        if "\n" not in file.tokens.gaps[first] or "\n" in file.tokens.gaps[at + 2]:
            draft.close_up(at + 2 if "\n" in file.tokens.gaps[first] else first)
    body = arguments[min(count + 2 * (not form[1]), len(arguments) - 1)].start
    is_enclosed = file.words[body] == "(" and file.tokens.partner[body] == closing - 1
    if form[1]:
        draft.put(at, at + 1, "THO_AP_VAR_TMPL(THO_DISPATCH_CASE, ")
        types.insert(0, "unused")
    else:
        draft.put(at, at, "THO_DISPATCH_V2")
    if not is_enclosed:  # Or a comma in it, as in `<scalar_t, 2>`, would end it.
        draft.prepend(body, "(")
    draft.append(closing - 1, f"{')' * (not is_enclosed)}, {', '.join(types)}")
