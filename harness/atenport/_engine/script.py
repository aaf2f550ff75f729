"""Writes a script that shows a finding with nothing but torch and the kernel."""

import ast
import keyword
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atenport._base.dtypes import DTYPES
from atenport._base.names import Device
from atenport._base.text import printable
from atenport._engine import snippets
from atenport._engine.cases import values
from atenport._engine.cases.model import POISONS, Case, View
from atenport._engine.problems import GRADIENT_OF, Problem, WrongElement
from atenport._engine.rules import Rules
from atenport._engine.symptoms import FATAL

_MAX_VALUES = 200_000

_OF_PORTABLE = ("_Interior", "tie", "flatten", "ends_of", "incoming_gradients", "gradients")

_MODULES = (
    *("faulthandler", "functools", "importlib", "os", "pickle", "resource", "runpy", "sys"),
    "tempfile",
)
_DAMAGE = ("out-of-bounds", "changes-input", "writes-then-refuses")
_OWN_NAMES = re.compile(
    r"(flat|memory)\d*|(nan|inf)j?|(result|content|target|original|guard|stream)s?|memories|torch|"
    r"storage|view|kernel|before|graph|library|allocate|name|printed|child|form|real|faked|ends|"
    rf"incoming|given|found|leaves|actual|expected|{'|'.join(_MODULES + _OF_PORTABLE)}"
)


@dataclass(frozen=True)
class Staging:
    """A door's part of a script."""

    device: Device
    rules: Rules
    kernel: list[str]  # The lines that come before the tensors. They may load the kernel.
    call: str  # An expression, in the tensors' variables.
    preparation: tuple[str, ...] = ()  # The lines between the tensors and the call.
    parameters: str = "{}"  # An expression for those of a module, by name.
    sanitized: bool = False


def variable(name: str) -> str:
    """A tensor's name in the script, where its own could hide one of the script's."""
    word = re.sub(r"\W+", "_", name).strip("_")
    is_taken = keyword.iskeyword(word) or _OWN_NAMES.fullmatch(word) or not word.isidentifier()
    return f"_{word}" if is_taken else word


def loading(address: str) -> Iterator[str]:
    """The lines that make `kernel` the callable FILE.py:NAME or MODULE:NAME."""
    source, _, name = address.rpartition(":")
    first, dot, rest = name.partition(".")
    if Path(source).parent.name == "candidates":
        yield "# If the kernel was a closure or came from a script, this loads it as it was then."
        yield "# To try a mended one, assign that to `kernel` instead."
    if source.endswith(".py"):
        yield f"sys.path.insert(0, {str(Path(source).parent)!r})"
        yield f"kernel = runpy.run_path({source!r})[{first!r}]{dot}{rest}"
    else:
        yield f"sys.path.append({str(Path.cwd())!r})"
        yield f"kernel = importlib.import_module({source!r}).{first}{dot}{rest}"


def script_for(
    staging: Staging, case: Case, problem: Problem, is_relative: bool, timeout: float
) -> str:
    tables = [staging.rules.contents(index).table for index in range(len(case.storages))]
    is_long = case.recording and sum(map(len, tables)) > _MAX_VALUES
    if is_long or not case.dtypes <= set(DTYPES):
        return "raise SystemExit('No script can spell out this case. Use `atenport replay`.')\n"
    # Poisoning a storage that is gigabytes of gap would take all that memory.
    vast = not case.is_chunked and any(storage.size > 2**24 for storage in case.storages)
    poison = POISONS[case.poison]
    helpers = snippets.HELPERS.format(
        poisons=not vast and poison != 0,
        fill="" if vast else f".fill_({poison})",
        # As in a worker. The sanitizer sees only what leaves an allocation.
        guard=0 if staging.sanitized else 8192,
    )
    exits, flattens = problem.sign == "clean-exit", case.fake or problem.sign == "other-results"
    before, after = _assertions(staging, case, problem, is_relative, timeout)
    lines = [
        *[snippets.WATCH_FOR_EXIT] * exits,
        *staging.kernel,
        helpers,
        *_borrowed(_OF_PORTABLE if case.backward else ("flatten",) * flattens),
        *[snippets.FORM] * bool(problem.form or case.fake),
        *_tensors(staging, case),
        *staging.preparation,
        "",
        *(f"# {printable(line)}" for line in problem.detail.splitlines()),
        before,
        *_call(staging, case, problem, is_relative),
        after,
        *["os._exit(77)"] * exits,
    ]
    body = "\n".join(lines).rstrip()
    modules = [name for name in _MODULES if re.search(rf"\b{name}\.", body)]
    imports = [f"import {name}\n" for name in (*modules, "torch")]
    lazy_types = "from __future__ import annotations\n" * bool(case.backward or flattens)
    return "".join([lazy_types, *imports, f"\n{body}\n"])


def _borrowed(names: tuple[str, ...]) -> Iterator[str]:
    """The very code that the worker ran."""
    source = (Path(__file__).parent / "recordings/portable.py").read_text()
    for node in ast.parse(source).body if names else ():
        if getattr(node, "name", None) in names:
            yield f"{ast.get_source_segment(source, node)}\n\n"


def _tensors(staging: Staging, case: Case) -> Iterator[str]:
    rules = staging.rules
    for index, storage in enumerate(case.storages):
        device = "cpu" if storage.on_cpu else staging.device
        made = f"storage({storage.size}, torch.{storage.dtype}, {device!r})"
        yield f"flat{index}, memory{index} = {made}"
    firsts: dict[View, str] = {}
    for name, view in case.tensors.items():
        if (twin := firsts.setdefault(view, name)) != name:
            yield f"{variable(name)} = {variable(twin)}"
            continue
        flat = f"flat{view.storage}" + ".clone()" * (name in rules.growable)
        line = f"{variable(name)} = view({flat}, {view.shape}, {view.strides}, {view.offset}"
        contents, dtype = rules.contents(view.storage), case.storage(name).dtype
        has_values = name not in rules.blank and view.numel
        if has_values:
            line += f", [{_literals(contents.table[: view.end], dtype)}]"
            line += ", turns=True" * (contents.turns and view.end > len(contents.table))
        line += ")" + ".conj()" * view.conj + "._neg_view()" * view.neg
        yield textwrap.fill(
            line, 100, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
        )
        spikes = [place for place in contents.spikes if place < view.end]
        if has_values and spikes and contents.spike is not None:
            yield f"{flat}[{spikes}] = {_literals(contents.spike, dtype)}"


def _literals(words: values.Array, dtype: str) -> str:
    return ", ".join(map(_literal, values.from_memory(words, dtype)))


def _literal(value: values.Array) -> str:
    if np.iscomplexobj(value):
        return f"complex({_literal(value.real)}, {_literal(value.imag)})"
    return str(value if value.dtype == np.float32 else value.item())


def _call(staging: Staging, case: Case, problem: Problem, is_relative: bool) -> Iterator[str]:
    rules, symptom = staging.rules, "" if is_relative else problem.symptom
    lines = list(_in_context(case, f"result = {staging.call}"))
    if problem.sign == "later-call":
        lines.insert(0, f"results = [{staging.call} for _ in range({case.calls - 1})]")
    if case.warmed:
        floats = (
            n
            for n, v in case.tensors.items()
            if "float" in case.storage(n).dtype and v.is_contiguous
        )
        yield snippets.WARM_UP.format(floats=", ".join(map(variable, floats)), call=staging.call)
    if backward := case.backward:
        tied = (f"{name!r}: tie({variable(name)})" for name in case.tensors if backward.is_of(name))
        yield f"leaves = {{{', '.join(tied)}}} | {staging.parameters}"
        written = ", ".join(variable(name) for name in case.tensors if name in rules.written)
        layout = snippets.GRADIENT_LAYOUTS.get(backward.layout, "g")
        layout = f"({layout}).contiguous()" if backward.packed else layout
        differentiated = f"[{written}] if result is None else result" if written else "result"
        lines.append(snippets.BACKWARD.format(differentiated=differentiated, layout=layout))
    call = "\n".join(lines)
    if rules.must_refuse or rules.may_refuse or symptom in ("accepts", "writes-then-refuses"):
        yield f"try:\n{textwrap.indent(call, '    ')}"
        yield "except Exception as error:\n    print('refused:', error)"
        if symptom not in (*_DAMAGE, *FATAL):  # Refusing is one way to mend it.
            yield "    raise SystemExit from None"
        elif symptom == "writes-then-refuses":
            yield "else:\n    raise SystemExit"
    else:
        yield call
    if staging.device == "cuda":
        yield "torch.ones(1, device='cuda'), torch.cuda.synchronize()"


def _expression(case: Case, of: str) -> str:
    """For the argument, result or gradient that a problem is of."""
    if of in case.tensors:
        return variable(of)
    if (name := of.removeprefix(GRADIENT_OF)) != of:
        return f"found[{name!r}]"
    return re.sub(r"\[(\D[^]]*)]", lambda key: f"[{key[1]!r}]", of) or "result"


def _assertions(
    staging: Staging, case: Case, problem: Problem, is_relative: bool, timeout: float
) -> tuple[str, str]:
    """The code before the call, and the code after it."""
    it, rules = _expression(case, problem.of), staging.rules
    if is_relative:
        return "", "print(result, getattr(result, 'stride', tuple)())"
    if problem.element:
        return "", _compare(it, problem.element)
    if problem.sign == "other-results":
        return "", f"assert [name for name, _ in flatten(result, 'result')] == {problem.form}"
    if problem.form:
        return "", f"assert form({it}) == {problem.form}, form({it})"
    match problem.symptom:
        case "accepts":
            return "", "raise AssertionError('the call was accepted')"
        case "wrong-fake":
            return "", snippets.FAKE.format(call=staging.call)
        case "out-of-bounds" if problem.sign == "fresh-tensor":
            poison = POISONS[case.poison]
            return (
                snippets.GUARD_ALLOCATIONS.format(poison=poison, key=staging.device.upper()),
                f"assert all(guard.eq({poison}).all() for guard in list(guards)), 'an overrun'",
            )
        case "changes-input" if problem.sign == "reframed":
            frame = f"{it}.shape, {it}.stride(), {it}.data_ptr()"
            return f"before = {frame}", f"assert ({frame}) == before"
        case "out-of-bounds" | "changes-input":
            return _unchanged(case, rules.written)
        case "writes-then-refuses":
            return _unchanged(case, frozenset())
        case "stale-version":
            return f"before = {it}._version", f"assert {it}._version > before"
        case "not-in-place":
            place = f"{it}.data_ptr(), {it}.stride()"
            returned = f"result = {it} if result is None else result\n"
            same = f"{returned}assert (result.data_ptr(), result.stride()) == ({place})"
            return ("", same) if rules.growable else (f"before = {place}", f"{same} == before")
        case "returns-input":
            given = ", ".join(f"{variable(n)}.untyped_storage().data_ptr()" for n in case.tensors)
            return "", f"assert {it}.untyped_storage().data_ptr() not in [{given}]"
        case "reuses-result" | "unstable":
            return "", _repeated(staging, case, problem)
        case "hang":
            return (
                f"faulthandler.dump_traceback_later({timeout:g}, exit=True)",
                "faulthandler.cancel_dump_traceback_later()",
            )
        case "flood":
            return snippets.CAPTURE_OUTPUT, snippets.CHECK_OUTPUT
        case "sanitizer":
            return "# Run: PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer python THIS.py", ""
    return "", ""


def _repeated(staging: Staging, case: Case, problem: Problem) -> str:
    if problem.symptom == "unstable":
        shown = ", ".join(["result", *map(variable, sorted(staging.rules.written))])
        return f"print({shown})  # Run this several times, and compare."
    return (
        f"results = [result, *({staging.call} for _ in range({case.calls - 1}))]\n"
        "results = [x for x in torch.utils._pytree.tree_leaves(results) if torch.is_tensor(x)]\n"
        "assert len({x.data_ptr() for x in results}) == len(results), 'shared memory'"
    )


def _compare(name: str, element: WrongElement) -> str:
    exact = element.bound == "0"
    by_text = "nan" in element.expected or (exact and element.expected in ("0.0", "-0.0"))
    same = "repr(actual) == repr(expected)" if by_text else "actual == expected"
    near = "" if exact else f" or abs(actual - expected) <= {element.bound}"
    return (
        f"actual, expected = torch.as_tensor({name})[{element.index}].item(), {element.expected}\n"
        f"assert {same}{near}, (actual, expected)"
    )


def _unchanged(case: Case, written: frozenset[str]) -> tuple[str, str]:
    """Every byte must be as it was, once the written tensors have been put back."""
    before = f"memories = {_memories(case)}\nbefore = [memory.clone() for memory in memories]"
    after = "assert all(map(torch.equal, memories, before)), 'memory changed that should not have'"
    if not written:
        return before, after
    targets = []
    for view in (view for name, view in case.tensors.items() if name in written):
        # copy_ refuses the repeats of an expanded tensor.
        dims = zip(view.shape, view.strides, strict=True)
        shape = tuple(min(size, 1) if step == 0 else size for size, step in dims)
        targets.append(f"flat{view.storage}.as_strided({shape}, {view.strides}, {view.offset})")
    return (
        f"{before}\ntargets = [{', '.join(targets)}]\noriginals = [t.clone() for t in targets]",
        f"for target, original in zip(targets, originals):\n    target.copy_(original)\n{after}",
    )


def _memories(case: Case) -> str:
    return f"[{', '.join(f'memory{index}' for index in range(len(case.storages)))}]"


def _in_context(case: Case, call: str) -> Iterator[str]:
    if case.context == "plain":
        yield call
    elif case.context == "other-gpu":
        yield f"with torch.cuda.device(1):\n    {call}"
    else:
        yield f"memories = {_memories(case)}\ncontents = [memory.clone() for memory in memories]"
        # The first call loads the kernel, and its right answer must not be left for the second.
        yield "stream = torch.cuda.Stream()\ntorch.cuda.synchronize()"
        yield f"with torch.cuda.stream(stream):\n    {call}\n    torch.cuda.synchronize()"
        yield "    results = result if isinstance(result, (list, tuple)) else [result]"
        yield "    for memory in (*memories, *results):"
        yield "        if memory is not None and memory.is_cuda:"
        yield "            memory.untyped_storage().fill_(255)"
        yield "    del result, results, memory\ntorch.cuda.synchronize()"
        write = "for memory, content in zip(memories, contents):\n    memory.copy_(content)"
        if case.context == "graph":
            yield f"graph = torch.cuda.CUDAGraph()\nwith torch.cuda.graph(graph):\n    {call}"
            yield f"{write}\ngraph.replay()"
        else:
            body = f"torch.cuda._sleep(500_000_000)\n{write}\n{call}"
            yield f"with torch.cuda.stream(stream):\n{textwrap.indent(body, '    ')}"
