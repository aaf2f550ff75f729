"""The `register` step: each PYBIND11_MODULE becomes ops, and a Python module that names them."""

import ast
import posixpath
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.project import Project
from atenport._migration.stable import headers
from atenport._migration.stable.bindings import BoundFunction, BoundModule, read_module
from atenport._migration.stable.cpp import syntax
from atenport._migration.stable.cpp.declarations import Declarations
from atenport._migration.stable.cpp.writes import WriteFinder, Writes
from atenport._migration.stable.facts import Fake, Learnt
from atenport._migration.stable.rules import Remarks
from atenport._migration.stable.schemas import OpSchema, constant_result, result_of

_RESERVED = ("name", "torch")  # A namespace of ops, or the module, has these already.


@dataclass
class _Registration:
    bound: BoundFunction
    op: str
    overload: str
    constant: str  # What the function always returns. The op returns nothing, so that it compiles.
    fake: Fake | None


def register(project: Project, remarks: Remarks, learnt: Sequence[Learnt]) -> None:
    for part in headers.parts_of(project):
        blocks = [(f, b) for f in part.files for b in f.functions if b.name == "PYBIND11_MODULE"]
        if not blocks:
            continue
        declarations = Declarations(part.files)
        modules = [read_module(file, block, declarations) for file, block in blocks]
        files = list(dict.fromkeys(module.file for module in modules))
        for module in modules:
            for at, rule, message in module.problems:
                remarks.leave(module.file, at, rule, message)
        ready = [f for f in files if not any(m.problems for m in modules if m.file is f)]
        for module in (each for each in modules if each.file in ready):
            namespace = _namespace(project, part.folder, module.file, files)
            ops = list(_registrations(module, declarations, remarks, learnt))
            remarks.mend(module.file, module.block.at, "pybind")
            _replace(module, namespace, ops, declarations)
        if ready:
            path = headers.write_module_header(project, part, ready)
            for file in ready:
                _include(file, path, min(m.block.at for m in modules if m.file is file))


def _namespace(project: Project, folder: str, file: CppFile, files: list[CppFile]) -> str:
    """Ops share one registry, so it is made of the package's name."""
    script = project.python_file(posixpath.join(folder, "setup.py"))
    keywords = [each for call in script.calls("setup") for each in call.keywords] if script else []
    names = [
        str(k.value.value)
        for k in keywords
        if k.arg == "name" and isinstance(k.value, ast.Constant)
    ]
    paths = [posixpath.splitext(each.path)[0] for each in (file, *files)]
    own = posixpath.basename(paths[0])
    if not names or sum(posixpath.basename(path) == own for path in paths) > 2:
        own = paths[0]
    name = f"{names[0]}_C" if names and len(files) == 1 else "_".join([*names[:1], own])
    words = dict.fromkeys(filter(None, re.split(r"[^A-Za-z0-9]+", name)))
    return re.sub(r"^(?=\d)", "_", "_".join(words)) + "_C" * (not names)


def _registrations(
    module: BoundModule, declarations: Declarations, remarks: Remarks, learnt: Sequence[Learnt]
) -> Iterator[_Registration]:
    file, finder, earlier = module.file, WriteFinder(declarations), Counter[object]()
    stem = posixpath.splitext(file.path)[0]
    for bound in module.functions:
        own = [
            each
            for each in learnt
            if each.name == bound.path.rpartition(".")[2]
            and (not each.sources or any(posixpath.splitext(s)[0] == stem for s in each.sources))
        ]
        is_alone = sum(each.path == bound.path for each in module.functions) == 1
        seen = own[0] if len(own) == 1 and is_alone else None
        for position, argument in enumerate(bound.schema.arguments):
            if "Tensor" not in argument.type:
                continue
            writes = finder.of_parameter(bound.function, position)
            is_guessed = writes == Writes.PERHAPS and not seen
            was_written = bool(seen and seen.written & {str(position), argument.name})
            argument.is_written = writes == Writes.YES or is_guessed or was_written
            if is_guessed:
                message = f"{argument.name} of {bound.path}"
                remarks.leave(file, bound.statement.start, "guessed-writes", message)
        constant = _constant(bound, declarations)
        bound.schema.results = [] if constant else bound.schema.results
        fake = _fake_for(bound.schema, seen)
        key = bound.path, file.tokens.conditions_at(bound.statement.start)
        earlier[key] += 1
        op = bound.path.replace(".", "_") + "_" * (bound.path in _RESERVED)
        yield _Registration(bound, op, f".v{earlier[key]}" * (earlier[key] > 1), constant, fake)


def _constant(bound: BoundFunction, declarations: Declarations) -> str:
    """A status, or an argument that it has written. torch.compile takes no op that returns one."""
    schema = bound.schema
    if schema.is_tuple or not any(each.is_written for each in schema.arguments):
        return ""
    result = constant_result(bound.function, declarations)
    if not result.startswith("$"):
        return result if schema.results == ["int"] else ""
    argument = schema.arguments[int(result[1:])]
    return argument.name if schema.results == [argument.type] == ["Tensor"] else ""


def _fake_for(schema: OpSchema, seen: Learnt | None) -> Fake | None:
    if not schema.results:  # Then the schema says all, unless an argument gets another shape.
        writes = any(each.is_written for each in schema.arguments)
        return Fake((), (), False) if writes and not (seen and seen.resizes) else None
    is_nested = schema.is_tuple and any("[]" in each for each in schema.results)
    return seen.fake if seen and seen.fake and seen.fake.results and not is_nested else None


def _replace(
    module: BoundModule, namespace: str, ops: list[_Registration], declarations: Declarations
) -> None:
    file, block, m = module.file, module.block, module.handle

    def definition(op: _Registration) -> str:
        schema = op.bound.schema.text(op.op + op.overload).replace("\\", "\\\\").replace('"', '\\"')
        pieces = [f"{piece}," for piece in schema.split(", ")]
        lines = textwrap.wrap(
            " ".join(p.replace(" ", "\0") for p in pieces)[:-1], 86, break_long_words=False
        )
        text = ' "\n      "'.join(lines).replace("\0", " ")
        return f"// {op.bound.doc.rstrip(chr(92))}\n" * bool(op.bound.doc) + f'{m}.def("{text}");'

    def implementation(op: _Registration) -> str:
        pointer = op.bound.pointer or f"&{_lambda_name(op)}"
        if op.constant or op.bound.schema.needs_adapter:
            adapter = "without_result" if op.constant else "call"
            pointer = f"&python_module::Op<{pointer}>::{adapter}"
        return f'{m}.impl("{op.op}{op.overload}", {pointer});'

    def hoisted(op: _Registration) -> str:
        return "" if op.bound.pointer else _as_function(op, declarations)

    parts = []
    if not all(op.bound.pointer for op in ops):
        parts.append(
            _each_with_its_conditions(module, ops, hoisted, indented=False).rstrip() + "\n"
        )
    if ops:
        body = _each_with_its_conditions(module, ops, definition)
        parts.append(f"TORCH_LIBRARY({namespace}, {m}) {{\n{body}}}\n")
        body = _each_with_its_conditions(module, ops, implementation)
        parts.append(
            f"TORCH_LIBRARY_IMPL({namespace}, CompositeExplicitAutograd, {m}) {{\n{body}}}\n"
        )
    python = "\n".join(_python(module, namespace, ops))
    parts.append(f'PYTHON_MODULE({module.name}, R"python(\n{python}\n)python")')
    text = re.sub(r"\r\n?|\n", file.newline, "\n".join(parts))
    file.edit(file.tokens.starts[block.at], file.tokens.ends[block.body.stop], text)


def _each_with_its_conditions(
    module: BoundModule,
    ops: list[_Registration],
    write: Callable[[_Registration], str],
    indented: bool = True,
) -> str:
    """The block's #if lines stay around what each function becomes."""
    file, body = module.file, module.block.body
    lines = []
    for directive in (each for each in file.tokens.directives if each.span.start in body):
        start = file.line_start(file.tokens.starts[directive.span.start])
        end = file.tokens.line_after(directive.span.stop - 1)
        lines.append((directive.span.start, file.text[start:end].rstrip() + "\n"))
    for op in ops:
        at = op.bound.statement.start
        indent = (syntax.indentation(file, at) or "  ") * indented
        if text := write(op):
            lines.append((at, textwrap.indent(text, indent) + "\n"))
    text = "".join(line for _, line in sorted(lines, key=lambda pair: pair[0]))
    text = re.sub(r"(?m)^[ \t]*#\s*if.*\n([ \t]*#\s*el.*\n)*[ \t]*#\s*endif.*\n", "", text)
    return re.sub(r"\n\n(?=[ \t]*#\s*(endif|else))", "\n", text)


def _lambda_name(op: _Registration) -> str:
    return f"{op.op}{op.overload.replace('.', '_')}_op"


def _as_function(op: _Registration, declarations: Declarations) -> str:
    function, file = op.bound.function, op.bound.function.file
    opening = file.words.index(
        "(", file.words.index("[", op.bound.statement.start, function.body.start)
    )
    listed = syntax.source_of(file, range(opening, file.tokens.partner[opening] + 1))
    body = syntax.source_of(file, range(function.body.start, function.body.stop + 1))
    indent = syntax.indentation(file, op.bound.statement.start)
    words = [
        w for w in result_of(function, declarations) if w not in ("static", "inline", "extern")
    ]
    result = re.sub(r" ?(::|<) ?| (?=[>,&*])", r"\1", " ".join(words).replace('"C" ', ""))
    result = {"Tensor": "at::Tensor", "vector<Tensor>": "std::vector<at::Tensor>"}.get(
        result, result
    )
    return f"static {result} {_lambda_name(op)}{listed} {body}\n".replace(f"\n{indent}", "\n")


def _python(module: BoundModule, namespace: str, ops: list[_Registration]) -> Iterator[str]:
    file = module.file
    if ops or any("torch" in line for line in module.lines.values()):
        yield "import torch\n"
    yield from filter(None, module.lines.values())
    if not ops:
        return
    yield f"_ops = torch.ops.{namespace}"
    yield "# Autograd sees the ATen calls inside each op, and not the op itself."
    yield f'_library = torch.library.Library("{namespace}", "IMPL")'
    yield f"for _name in {_listed(ops)}:"
    is_conditional = {
        op.op: file.tokens.conditions_at(op.bound.statement.start)
        != file.tokens.conditions_at(module.block.at)
        for op in ops
    }
    guard = '    if hasattr(_ops, _name.partition(".")[0]):\n    ' * any(is_conditional.values())
    yield f'{guard}    _library.impl(_name, torch.library.fallthrough_kernel, "Autograd")'
    for op in {each.op: each for each in ops if not each.overload}.values():
        text = "\n\n".join([_exposed(op), *_fake(op, namespace)])
        if is_conditional[op.op]:
            text = f'if hasattr(_ops, "{op.op}"):\n{textwrap.indent(text, "    ")}'
        yield f"\n{text}"


def _listed(ops: list[_Registration]) -> str:
    names = ", ".join(dict.fromkeys(f'"{op.op}{op.overload}"' for op in ops))
    return "[" + "\n              ".join(textwrap.wrap(names, 84, break_long_words=False)) + "]"


def _parameters(op: _Registration) -> list[str]:
    parts: list[str] = []
    for each in op.bound.schema.arguments:
        parts += ["*"] * (each.is_keyword_only and "*" not in parts)
        parts.append(each.name + f"={each.default}" * bool(each.default))
    return parts


def _call(opening: str, items: list[str], closing: str) -> str:
    indent = " " * (len(opening) - len(opening.lstrip()) + 8)
    text = f"{opening}{', '.join(item.replace(' ', chr(0)) for item in items)}{closing}"
    lines = textwrap.fill(
        text, 96, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return lines.replace("\0", " ")


def _exposed(op: _Registration) -> str:
    schema, path = op.bound.schema, op.bound.path
    is_one_tuple = schema.is_tuple and len(schema.results) == 1
    if not (op.constant or is_one_tuple):
        return f"{path} = _ops.{op.op}"
    passed = [f"{a.name}=" * a.is_keyword_only + a.name for a in schema.arguments]
    name = path if "." not in path else f"_{op.op}"
    lines = [_call(f"def {name}(", _parameters(op), "):")]
    if is_one_tuple:
        lines.append(_call(f"    return (_ops.{op.op}(", passed, "),)"))
    else:
        lines += [_call(f"    _ops.{op.op}(", passed, ")"), f"    return {op.constant}"]
    return "\n".join([*lines, *[f"{path} = {name}"] * (name != path)])


def _fake(op: _Registration, namespace: str) -> Iterator[str]:
    if not (fake := op.fake):
        return
    arguments = op.bound.schema.arguments

    def named(text: str) -> str:
        return re.sub(
            r"\$(\w+)", lambda m: arguments[int(m[1])].name if m[1].isdigit() else m[1], text
        )

    lines = [f'@torch.library.register_fake("{namespace}::{op.op}")']
    lines.append(_call("def _(", _parameters(op), "):"))
    if fake.is_differentiable:
        tracked = " or ".join(f"{a.name}.requires_grad" for a in arguments if a.type == "Tensor")
        lines.append(f"    if torch.is_grad_enabled() and ({tracked or 'True'}):")
        lines.append('        raise NotImplementedError("compiled, it would lose its gradient")')
    lines += [f"    torch._check({named(check)})" for check in fake.checks]
    results = list(map(named, fake.results))
    if op.bound.schema.results[:1] == ["Tensor[]"] or len(results) > 1:
        opening, closing = "()" if op.bound.schema.is_tuple else "[]"
        lines += [
            f"    return {opening}",
            *(textwrap.indent(f"{each},", " " * 8) for each in results),
            f"    {closing}",
        ]
    else:
        lines.append(textwrap.indent(f"return {results[0] if results else None}", " " * 4))
    yield "\n".join(lines)


def _include(file: CppFile, header: str, before: int) -> None:
    """After the last #include that holds wherever the module does."""
    conditions = file.tokens.conditions_at(before)
    includes = [d for d in file.tokens.directives if d.header and d.span.start < before]
    usable = [d for d in includes if d.conditions == conditions[: len(d.conditions)]]
    offset = file.tokens.line_after(usable[-1].span.stop - 1) if usable else file.line_starts[0]
    has_library = any(d.header in ("torch/extension.h", "torch/library.h") for d in usable)
    lines = "#include <torch/library.h>\n" * (not has_library)
    file.insert_lines(offset, f'{lines}#include "{headers.relative(header, file)}"\n')
