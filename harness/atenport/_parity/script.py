"""Writes a script that shows a finding with nothing but torch and the kernel."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from atenport._build.plan import namespace_of
from atenport._calling import split_arguments
from atenport._cases import values
from atenport._cases.model import POISONS, Case
from atenport._manifest.model import BUILTIN, CANDIDATE
from atenport._oracle.contract import contract_of
from atenport._oracle.reference import storage_table
from atenport._parity.deviations import Deviation, Judge
from atenport._results.model import Arguments

_HELPERS = '''
nan, inf, nanj, infj = float("nan"), float("inf"), complex(0, float("nan")), complex(0, float("inf"))
torch.use_deterministic_algorithms({poisons}, warn_only=True)  # True poisons torch.empty()


def storage(size, dtype, device):
    """Returns a storage full of poison, and its bytes with a guard band on each side."""
    memory = torch.empty(size * dtype.itemsize + 1024, dtype=torch.uint8, device=device){fill}
    inner = memory.untyped_storage()[512 : len(memory) - 512]
    return torch.empty(0, dtype=dtype, device=device).set_(inner), memory


def view(flat, shape, strides, offset, values=None):
    """The values repeat along the storage."""
    if values:
        places = torch.tensor(offset)
        for size, stride in zip(shape, strides):
            places = places[..., None] + torch.arange(size) * stride
        flat[places] = torch.tensor(values, dtype=flat.dtype)[places % len(values)].to(flat.device)
    return flat.as_strided(shape, strides, offset)

'''


def script_for(judge: Judge, arguments: Arguments, case: Case, deviation: Deviation) -> str:
    party = judge.subject if deviation.is_relative else deviation.party
    # Poisoning a storage that is gigabytes of gap would take all that memory.
    vast = not case.is_chunked and any(storage.size > 2**24 for storage in case.storages)
    helpers = _HELPERS.format(
        poisons=not vast, fill="" if vast else f".fill_({POISONS[case.poison]})"
    )
    lines = [
        *_kernel(judge, arguments, case, party),
        helpers,
        *_tensors(judge, case),
        *_check(judge, case, deviation, party),
    ]
    return "\n".join(lines) + "\n"


def _kernel(judge: Judge, arguments: Arguments, case: Case, party: str) -> Iterator[str]:
    schema = judge.op.schemas[case.overload]
    overload = f"{schema.function}.{schema.overload or 'default'}"
    yield "import torch"
    if party == CANDIDATE:
        source, _, name = (arguments.candidate or "").rpartition(":")
        first, dot, rest = (name + "_" * (schema.form == "in-place")).partition(".")
        if source.endswith(".py"):
            yield f"import runpy, sys\nsys.path.insert(0, {str(Path(source).parent)!r})"
            yield f"kernel = runpy.run_path({source!r})[{first!r}]{dot}{rest}"
        else:
            yield f"import importlib\nkernel = importlib.import_module({source!r}).{first}{dot}{rest}"
    elif party == BUILTIN:
        yield f"kernel = torch.ops.aten.{overload}"
    else:
        yield f"import atenport\natenport.load({arguments.workspace!r}, [{judge.op.name!r}])"
        yield f"kernel = torch.ops.{namespace_of(party)}.{overload}"


def _tensors(judge: Judge, case: Case) -> Iterator[str]:
    schema = judge.op.schemas[case.overload]
    for index, storage in enumerate(case.storages):
        device = "cpu" if storage.on_cpu else judge.device
        yield f"flat{index}, memory{index} = storage({storage.size}, torch.{storage.dtype}, {device!r})"
    for name, view in case.tensors.items():
        twin = next(other for other, same in case.tensors.items() if same == view)
        if twin != name:
            yield f"{name} = {twin}"
            continue
        flat = f"flat{view.storage}"
        if name == "out" and contract_of(judge.op, case).resizes:
            flat += ".clone()"
        line = f"{name} = view({flat}, {view.shape}, {view.strides}, {view.offset}"
        if name in schema.inputs and view.numel:
            table = storage_table(judge.op, case, view.storage)[: view.end]
            line += f", [{', '.join(map(_literal, table))}]"
        line += ")" + ".conj()" * view.conj + "._neg_view()" * view.neg
        yield textwrap.fill(
            line, 100, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
        )


def _literal(value: values.Array) -> str:
    if np.iscomplexobj(value):
        return f"complex({_literal(value.real)}, {_literal(value.imag)})"
    return str(value if value.dtype == np.float32 else value.item())


def _check(judge: Judge, case: Case, deviation: Deviation, party: str) -> Iterator[str]:
    schema, problem = judge.op.schemas[case.overload], deviation.problem
    by_name = judge.op.keyword_only if party == CANDIDATE else ()
    positional, named = split_arguments(
        schema, {name: name for name in case.tensors} | case.numbers, by_name
    )
    call = (
        f"kernel({', '.join([*positional, *(f'{name}={text}' for name, text in named.items())])})"
    )
    written, expected = schema.written, contract_of(judge.op, case).result
    memories = f"[{', '.join(f'memory{index}' for index in range(len(case.storages)))}]"
    symptom = "" if deviation.is_relative else problem.symptom

    yield ""
    yield from (f"# {line}" for line in problem.detail.splitlines())
    if symptom in ("out-of-bounds", "changes-input", "writes-then-refuses"):
        yield f"memories = {memories}\nbefore = [memory.clone() for memory in memories]"
        if written and symptom != "writes-then-refuses":
            yield f"original = {written}.clone()"
    elif symptom in ("stale-version", "not-in-place"):
        yield f"before = {written}._version, {written}.data_ptr(), {written}.stride()"

    if symptom in ("accepts", "writes-then-refuses"):
        yield f"try:\n    {call}\nexcept Exception as error:\n    print('refused:', error)"
        yield "else:\n    raise AssertionError('the call was accepted')"
    else:
        yield from _in_context(case, f"result = {call}", memories)
    if judge.device == "cuda":
        yield "torch.ones(1, device='cuda'), torch.cuda.synchronize()"

    match symptom:
        case "wrong-values" if element := problem.element:
            yield f"actual, expected = {written or 'result'}[{element.index}].item(), {element.expected}"
            near = "" if element.bound == "0" else f" or abs(actual - expected) <= {element.bound}"
            zero = element.bound == "0" and element.expected in ("0.0", "-0.0")
            same = (
                "repr(actual) == repr(expected)"
                if zero or "nan" in element.expected
                else "actual == expected"
            )
            yield f"assert {same}{near}, (actual, expected)"
        case "wrong-dtype" | "wrong-shape" if expected:
            yield f"assert result.shape == {expected.shape}, result.shape"
            yield f"assert (result.dtype, result.device.type) == (torch.{expected.dtype}, {judge.device!r}), result.dtype"
        case "out-of-bounds" if "fresh tensor" in problem.detail:
            yield "# Run this under compute-sanitizer or valgrind: the overrun is of the kernel's own tensor."
        case "out-of-bounds" | "changes-input" | "writes-then-refuses":
            if written and symptom != "writes-then-refuses":
                view = case.tensors[written]  # copy_ refuses the repeats of an expanded tensor.
                once = "".join("0, " if step == 0 else ":, " for step in view.strides)
                index = f"[{once}]" if view.is_expanded else ""
                yield f"{written}{index}.copy_(original{index})"
            yield "assert all(map(torch.equal, memories, before)), 'memory changed that should not have'"
        case "stale-version":
            yield f"assert {written}._version > before[0]"
        case "not-in-place":
            yield "assert (result.data_ptr(), result.stride()) == before[1:]"
        case "returns-input":
            addresses = ", ".join(f"{name}.untyped_storage().data_ptr()" for name in schema.inputs)
            yield f"assert result.untyped_storage().data_ptr() not in [{addresses}]"
        case "":
            yield "print(result, result.stride())"


def _in_context(case: Case, call: str, memories: str) -> Iterator[str]:
    if case.context == "plain":
        yield call
    elif case.context == "other-gpu":
        yield f"with torch.cuda.device(1):\n    {call}"
    else:
        yield f"memories = {memories}\ncontents = [memory.clone() for memory in memories]\n{call}"
        yield "for memory in memories:\n    memory.fill_(255)\ntorch.cuda.synchronize()"
        write = "for memory, content in zip(memories, contents):\n    memory.copy_(content)"
        if case.context == "graph":
            yield f"graph = torch.cuda.CUDAGraph()\nwith torch.cuda.graph(graph):\n    {call}\n{write}\ngraph.replay()"
        else:
            body = f"torch.cuda._sleep(500_000_000)\n{write}\n{call}"
            yield f"with torch.cuda.stream(torch.cuda.Stream()):\n{textwrap.indent(body, '    ')}"
