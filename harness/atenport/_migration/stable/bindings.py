"""Reads what a PYBIND11_MODULE block binds."""

import keyword
import re
from dataclasses import dataclass, field

from atenport._migration.scan.cpp.file import CppFile, Function
from atenport._migration.stable.cpp import syntax
from atenport._migration.stable.cpp.declarations import CppFunction, Declarations, parameters
from atenport._migration.stable.schemas import NoSchema, OpSchema, schema_of

_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)[fFuUlL]*")
_NONE = re.compile(r"\w+::(nullopt|none\(\)|optional<.*>\(\))|nullptr")
_WITHOUT_EFFECT = re.compile(
    r"\w+::(call_guard<.*gil_scoped_release>|pos_only|return_value_policy).*"
)


@dataclass
class BoundFunction:
    statement: range
    path: str  # In the Python module, with a dot after a submodule.
    pointer: str  # The C++ for it. Empty for a lambda.
    function: CppFunction
    schema: OpSchema
    doc: str


@dataclass
class BoundModule:
    file: CppFile
    block: Function
    name: str  # As the macro has it.
    handle: str
    functions: list[BoundFunction] = field(default_factory=list)
    lines: dict[range, str] = field(default_factory=dict)  # Statements that become Python.
    problems: list[tuple[int, str, str]] = field(default_factory=list)  # Token, rule and message.


def read_module(file: CppFile, block: Function, declarations: Declarations) -> BoundModule:
    name, *_, handle = map(file.tokens.spelling, syntax.items(file, block.parameters.start - 1))
    module, prefixes = BoundModule(file, block, name, handle), {handle: ""}
    for statement in syntax.statements(file, block.body):
        words = file.words[statement.start : statement.stop]
        if kinds := {"class_", "enum_"}.intersection(words):
            module.problems.append((statement.start, "bound-class", kinds.pop()))
            continue
        try:
            _read_statement(module, statement, prefixes, declarations)
        except NoSchema as why:
            subject = next((word.strip('"') for word in words if word.startswith('"')), words[0])
            module.problems.append((statement.start, "pybind", f"{subject}: {why}"))
    return module


def _read_statement(
    module: BoundModule, statement: range, prefixes: dict[str, str], declarations: Declarations
) -> None:
    file, at = module.file, statement.start
    words, text = file.words, "".join(file.words[at : statement.stop])
    submodule = re.fullmatch(r'.*?(\w+)=(\w+)\.def_submodule\("(\w+)".*', text)
    assigned = re.fullmatch(r'(\w+)\.(?:doc\(\)|attr\("(\w+)"\))=(.*);', text, re.DOTALL)
    if submodule and submodule[2] in prefixes:
        path = prefixes[submodule[2]] + submodule[3]
        prefixes[words[words.index("=", at) - 1]] = f"{path}."
        module.lines[statement] = f'{path} = type(torch)(__name__ + ".{path}")'
    elif (
        assigned
        and assigned[1] in prefixes
        and not file.tokens.conditions_at(at)[len(file.tokens.conditions_at(module.block.at)) :]
    ):
        value = _literal(file, range(words.index("=", at) + 1, statement.stop - 1))
        module.lines[statement] = f"{prefixes[assigned[1]]}{assigned[2] or '__doc__'} = {value}"
    elif text == ";" or re.fullmatch(r"(usingnamespace(py|pybind11)\b.*|namespacepy=.*)", text):
        module.lines[statement] = ""
    elif words[at] in prefixes and file.tokens.reads(at + 1, ".", "def", "("):
        prefix = prefixes[words[at]]
        while file.tokens.reads(at + 1, ".", "def", "("):
            module.functions.append(_read_def(file, statement, at + 3, prefix, declarations))
            at = file.tokens.partner[at + 3]
        if at + 2 != statement.stop:
            raise NoSchema("only `def`, `doc`, `attr` and `def_submodule` are rewritten")
    else:
        raise NoSchema("only `def`, `def_submodule`, and `doc` or `attr` with no #if are rewritten")


def _read_def(
    file: CppFile, statement: range, opening: int, prefix: str, declarations: Declarations
) -> BoundFunction:
    name, target, *extras = syntax.items(file, opening, are_declarations=True)
    if not (found := re.fullmatch(r'"([A-Za-z_]\w*)"', file.tokens.spelling(name))):
        raise NoSchema("its name is no plain string")
    if keyword.iskeyword(found[1]):
        raise NoSchema("its name is a keyword of Python")
    if file.words[target.start] == "[":
        pointer, function = "", read_lambda(file, target)
    else:
        pointer, function = read_pointer(file, target, declarations)
    schema, doc = schema_of(function, declarations), ""
    unnamed, by_keyword = iter(schema.arguments), False
    for extra in extras:
        words = file.words[extra.start : extra.stop]
        text = "".join(words)
        if named := re.match(r'(?:\w+::)?arg\("(\w+)"\)|"(\w+)"_a\b', text):
            if not (argument := next(unnamed, None)) or keyword.iskeyword(named[1] or named[2]):
                raise NoSchema(f"it cannot have an argument {named[1] or named[2]}")
            argument.name, argument.is_keyword_only = named[1] or named[2], by_keyword
            if "=" in words:
                argument.default = _literal(file, extra[words.index("=") + 1 :])
                if argument.type == "bool" and argument.default.isdigit():
                    argument.default = str(bool(int(argument.default)))
        elif text.endswith("kw_only()"):
            by_keyword = True
        elif text.endswith('"'):
            doc = " ".join(" ".join(w[w.index('"') + 1 : -1] for w in words if '"' in w).split())
        elif not _WITHOUT_EFFECT.fullmatch(text):
            raise NoSchema(f"an op has nothing like `{text}`")
    return BoundFunction(statement, prefix + found[1], pointer, function, schema, doc)


def read_lambda(file: CppFile, span: range) -> CppFunction:
    words, brace = file.words, file.tokens.partner[span.stop - 1]
    if words[span.start + 1 : span.start + 3] not in (["]", "("], ["&", "]"], ["=", "]"]):
        raise NoSchema("its lambda captures variables")
    opening = words.index("(", span.start)
    after = file.tokens.partner[opening] + 1
    result = tuple(words[after + 1 : brace]) if words[after] == "->" else ("auto",)
    return CppFunction(file, result, parameters(file, opening), range(brace, span.stop - 1))


def read_pointer(file: CppFile, span: range, declarations: Declarations) -> tuple[str, CppFunction]:
    """The function's address as C++, and its declaration."""
    text = file.tokens.spelling(span)
    if wrapped := re.fullmatch(r"(?:TORCH_FN|(?:\w+::)?wrap_pybind_function)\((.*)\)", text):
        text = wrapped[1].strip()
    found = re.fullmatch(r"&? ?((?:\w*::)*(\w+)(?:<(.*)>)?)", text)
    if not found or not (candidates := declarations.called(found[2], file)):
        raise NoSchema(f"`{text}` is no function that this tree declares")
    # The bindings see what their own file and its headers declare.
    headers = [d.header.rpartition("/")[2] for d in file.tokens.directives if d.header]
    near = [c for c in candidates if c.file is file or c.file.path.rpartition("/")[2] in headers]
    forms = {_form(each, declarations) for each in near or candidates}
    if len(forms) > 1:
        raise NoSchema(f"{found[2]} is declared in more than one form")
    return f"&{found[1]}", next(each for each in candidates if _form(each, declarations) in forms)


def _form(function: CppFunction, declarations: Declarations) -> tuple[str, ...]:
    return tuple(declarations.spelt(each.type) for each in function.parameters)


def _literal(file: CppFile, span: range) -> str:
    """As Python and a schema spell it."""
    words = file.words[span.start : span.stop]
    text = "".join(words)
    if number := _NUMBER.fullmatch(text):
        return number[1].lstrip("+") if number[1].lstrip("+-").isdigit() else repr(float(number[1]))
    if text in ("true", "false") or _NONE.fullmatch(text):
        return text.title() if text in ("true", "false") else "None"
    if all(word.startswith('"') for word in words):
        return f'"{"".join(word[1:-1] for word in words)}"'
    if re.match(r"(std::vector<\w+>[({]|\{)", text):
        opening = file.tokens.partner[span.stop - 1]
        opening += file.tokens.reads(opening, "(", "{")
        if file.words[opening] == "{" or text.endswith("()"):
            return f"[{', '.join(_literal(file, each) for each in syntax.items(file, opening))}]"
    raise NoSchema(f"`{text}` is no plain number, string or list")
