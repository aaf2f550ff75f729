"""Works out the names that a generic file's macros paste together, and the types that it tests."""

import re
from typing import NamedTuple

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.tokens import Directive

INTEGERS, FLOATS = ("Byte", "Char", "Short", "Int", "Long"), ("Float", "Double")
REALS = (*INTEGERS, *FLOATS, "Half")
_TYPE_TEST = re.compile(r"(!?)(?:defined)?\(?THC?_REAL_IS_([A-Z]+)\)?")


class Macro(NamedTuple):
    parameters: list[str] | None
    body: list[str]


_OF_TH = {
    name: Macro(["NAME"], ["TH_CONCAT_4", "(", *f"{pieces} , NAME".split(), ")"])
    for name, pieces in {
        "THTensor_": "TH , Real , Tensor_",
        "THCTensor_": "TH , CReal , Tensor_",
        "THNN_": "THNN_ , Real , ",
    }.items()
}


def name_macros(files: set[CppFile]) -> dict[str, Macro]:
    """Those that make a name with the element type in it."""
    known = dict(_OF_TH)
    macros = {
        name: _macro(file, directive)
        for file in sorted(files, key=lambda each: each.path)
        for name, directive in file.tokens.macros.items()
    }
    for _ in range(3):  # One may be written in terms of another.
        for name, macro in macros.items():
            head = macro.body[0] if macro.body else ""
            pastes = head.startswith("TH_CONCAT_") and not {"Real", "CReal"}.isdisjoint(macro.body)
            if (pastes or head in known) and _is_one_call(macro.body):
                known[name] = macro
    return known


def _macro(file: CppFile, directive: Directive) -> Macro:
    opening = directive.span.start + 3
    listed = None if file.tokens.gaps[opening] else file.tokens.arguments(opening)
    if listed is None:
        return Macro(None, file.words[opening : directive.span.stop])
    body = file.words[file.tokens.partner[opening] + 1 : directive.span.stop]
    return Macro([file.words[each.start] for each in listed], body)


def _is_one_call(words: list[str]) -> bool:
    return words.count("(") == 1 and words[1] == "(" and words[-1] == ")"


def pasted(words: list[str], macros: dict[str, Macro], real: str) -> str:
    """`words` are a name, or one macro with plain names as its arguments."""
    name, arguments = words[0], " ".join(words[2:-1]).replace(" ## ", "").split(",")
    arguments = [each.strip() for each in arguments]
    if name.startswith("TH_CONCAT_"):
        spelt = {"Real": real, "CReal": "Cuda" + real * (real != "Float")}
        return "".join(spelt.get(each, each) for each in arguments)
    macro = macros[name]
    given = dict(zip(macro.parameters or (), arguments, strict=False))
    others = {key: value for key, value in macros.items() if key != name}
    return pasted([given.get(word, word) for word in macro.body], others, real)


def tested_types(file: CppFile, directive: Directive) -> set[str] | None:
    """The types that an #if lets through. None if it tests anything else."""
    text = "".join(file.words[directive.span.start + 2 : directive.span.stop])
    text = "!" * (directive.name == "ifndef") + text
    if negated := re.fullmatch(r"!\((defined.*)\)", text):
        text = negated[1]
    types: set[str] = set()
    for alternative in text.split("||"):
        common = set(REALS)
        for term in alternative.split("&&"):
            if not (test := _TYPE_TEST.fullmatch(term)):
                return None
            common &= {real for real in REALS if (real.upper() == test[2]) != bool(test[1])}
        types |= common
    return set(REALS) - types if negated else types
