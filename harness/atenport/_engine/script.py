"""Writes a script that shows a finding with nothing but torch and the kernel."""

import keyword
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from atenport._engine.cases import values
from atenport._engine.cases.model import POISONS, Case, View, parameter_of
from atenport._engine.symptoms import FATAL
from atenport._engine.workers.protocol import REFRAMED
from atenport._ports.calling import gathered, split_arguments
from atenport._ports.deviations import Deviation, Judge
from atenport._ports.manifest.model import BUILTIN, CANDIDATE
from atenport._ports.oracle.contract import contract_of, parts_of
from atenport._ports.oracle.inputs import contents_of
from atenport._ports.oracle.members import lengths_of
from atenport._ports.oracle.reference import WrongElement
from atenport._report.model import Arguments
from atenport._report.text import printable
from atenport._toolchain.plan import namespace_of

_HELPERS = '''
nan, inf = float("nan"), float("inf")
nanj, infj = complex(0, nan), complex(0, inf)
torch.use_deterministic_algorithms({poisons}, warn_only=True)  # True poisons torch.empty()


def storage(size, dtype, device, guard={guard}):
    """Returns a storage full of poison, and its bytes with a guard band on each side."""
    memory = torch.empty(size * dtype.itemsize + 2 * guard, dtype=torch.uint8, device=device){fill}
    inner = memory.untyped_storage()[guard : len(memory) - guard]
    return torch.empty(0, dtype=dtype, device=device).set_(inner), memory


def view(flat, shape, strides, offset, values=None, turns=False):
    """The values fill one block of the storage after another. Each block may turn them."""
    if values:
        places = torch.tensor(offset)
        for size, stride in zip(shape, strides):
            places = places[..., None] + torch.arange(size) * stride
        turn = (places // len(values)) ** 2 % 2147483647 * 1103515245 % 2147483647 * turns
        table = torch.tensor(values, dtype=flat.dtype)
        flat[places] = table[(places + turn) % len(values)].to(flat.device)
    return flat.as_strided(shape, strides, offset)

'''

_GUARD_ALLOCATIONS = """\
guards, library = [], torch.library.Library("aten", "IMPL")


def guarded(allocate, *arguments, **options):
    tensor = allocate(*arguments, **options)
    if size := tensor.untyped_storage().nbytes():
        tensor.untyped_storage().resize_(size + 8192)
        whole = tensor.new_empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
        guards.append(whole[size:].fill_({poison}))
    return tensor


for name in ("empty.memory_format", "empty_strided"):
    allocate = torch.library.get_kernel("aten::" + name, {key!r}).call_boxed
    library.impl(name, functools.partial(guarded, allocate), {key!r}, with_keyset=True)"""

_WATCH_FOR_EXIT = """\
if child := os.fork():  # The kernel exits with status 0, so only a parent can tell.
    assert os.waitpid(child, 0)[1] == 77 << 8, "the kernel ended the process"
    raise SystemExit"""

_CAPTURE_OUTPUT = """\
printed, streams = tempfile.TemporaryFile(), (os.dup(1), os.dup(2))
os.dup2(printed.fileno(), 1), os.dup2(printed.fileno(), 2)
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 28, 1 << 28))  # It may never stop."""

_CHECK_OUTPUT = """\
sys.stdout.flush(), os.dup2(streams[0], 1), os.dup2(streams[1], 2)
assert printed.seek(0, os.SEEK_END) < 1 << 20, "the kernel floods its output\""""

_MODULES = ("faulthandler", "functools", "importlib", "os", "resource", "runpy", "sys", "tempfile")
_DAMAGE = ("out-of-bounds", "changes-input", "writes-then-refuses")
_OWN_NAMES = re.compile(
    r"(flat|memory)\d*|(nan|inf)j?|(result|content|target|original|guard|stream)s?|memories|torch|"
    rf"storage|view|kernel|before|graph|library|allocate|name|printed|child|{'|'.join(_MODULES)}"
)


def script_for(judge: Judge, arguments: Arguments, case: Case, deviation: Deviation) -> str:
    party = judge.subject if deviation.is_relative else deviation.party
    # Poisoning a storage that is gigabytes of gap would take all that memory.
    vast = not case.is_chunked and any(storage.size > 2**24 for storage in case.storages)
    helpers = _HELPERS.format(
        poisons=not vast,
        fill="" if vast else f".fill_({POISONS[case.poison]})",
        # As in a worker. The sanitizer sees only what leaves an allocation.
        guard=0 if arguments.sanitize else 8192,
    )
    detail = deviation.problem.detail
    exits = detail.startswith("exited with status 0")
    before, after = _assertions(judge, arguments, case, deviation)
    lines = [
        *[_WATCH_FOR_EXIT] * exits,
        *_kernel(judge, arguments, case, party),
        helpers,
        *_tensors(judge, case),
        "",
        *(f"# {printable(line)}" for line in detail.splitlines()),
        before,
        *_call(judge, case, deviation, party),
        after,
        *["os._exit(77)"] * exits,
    ]
    body = "\n".join(lines).rstrip()
    modules = [name for name in _MODULES if re.search(rf"\b{name}\.", body)]
    return "".join(f"import {name}\n" for name in (*modules, "torch")) + f"\n{body}\n"


def _variable(name: str) -> str:
    """A tensor's name in the script, where a schema's own could hide one of the script's."""
    parameter = parameter_of(name)
    is_taken = keyword.iskeyword(parameter) or _OWN_NAMES.fullmatch(parameter)
    return name.replace(parameter, f"{parameter}_", 1) if is_taken else name


def _kernel(judge: Judge, arguments: Arguments, case: Case, party: str) -> Iterator[str]:
    schema = judge.op.schemas[case.overload]
    if party == CANDIDATE:
        source, _, name = (arguments.candidate or "").rpartition(":")
        first, dot, rest = (name + "_" * (schema.form == "in-place")).partition(".")
        if source.endswith(".py"):
            yield f"sys.path.insert(0, {str(Path(source).parent)!r})"
            yield f"kernel = runpy.run_path({source!r})[{first!r}]{dot}{rest}"
        else:
            yield f"sys.path.append({str(Path.cwd())!r})"
            yield f"kernel = importlib.import_module({source!r}).{first}{dot}{rest}"
    elif party == BUILTIN:
        yield f"kernel = torch.ops.aten.{'_' * bool(schema.lists)}{schema.attribute}"
    else:
        yield f"import atenport\natenport.load({arguments.workspace!r}, [{judge.op.name!r}])"
        yield f"kernel = torch.ops.{namespace_of(party)}.{schema.attribute}"


def _tensors(judge: Judge, case: Case) -> Iterator[str]:
    schema = judge.op.schemas[case.overload]
    for index, storage in enumerate(case.storages):
        device = "cpu" if storage.on_cpu else judge.device
        made = f"storage({storage.size}, torch.{storage.dtype}, {device!r})"
        yield f"flat{index}, memory{index} = {made}"
    for name, length in lengths_of(judge.op, case).items():
        if name in schema.tensors:
            yield f"{_variable(name)} = [None] * {length}"
    firsts: dict[View, str] = {}
    for name, view in case.tensors.items():
        twin = firsts.setdefault(view, name)
        if twin != name:
            yield f"{_variable(name)} = {_variable(twin)}"
            continue
        flat = f"flat{view.storage}"
        if name == "out" and contract_of(judge.op, case).resizes:
            flat += ".clone()"
        line = f"{_variable(name)} = view({flat}, {view.shape}, {view.strides}, {view.offset}"
        contents = contents_of(judge.op, case, view.storage)
        if name != "out" and view.numel:
            line += f", [{', '.join(map(_literal, contents.table[: view.end]))}]"
            line += ", turns=True" * (contents.turns and view.end > len(contents.table))
        line += ")" + ".conj()" * view.conj + "._neg_view()" * view.neg
        yield textwrap.fill(
            line, 100, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
        )
        spikes = [place for place in contents.spikes if place < view.end]
        if name != "out" and spikes and contents.spike is not None:
            yield f"{flat}[{spikes}] = {_literal(contents.spike[0])}"


def _literal(value: values.Array) -> str:
    if np.iscomplexobj(value):
        return f"complex({_literal(value.real)}, {_literal(value.imag)})"
    return str(value if value.dtype == np.float32 else value.item())


def _listed(judge: Judge, case: Case, party: str) -> str:
    schema = judge.op.schemas[case.overload]
    by_name = judge.op.keyword_only if party == CANDIDATE else ()
    numbers = gathered(schema, case.numbers).items()
    texts = {name: f"[{', '.join(n)}]" if isinstance(n, list) else n for name, n in numbers}
    texts |= {name: _variable(name) for name in schema.tensors}
    positional, named = split_arguments(schema, texts, by_name)
    return ", ".join([*positional, *(f"{name}={text}" for name, text in named.items())])


def _call(judge: Judge, case: Case, deviation: Deviation, party: str) -> Iterator[str]:
    contract = contract_of(judge.op, case)
    symptom = "" if deviation.is_relative else deviation.problem.symptom
    listed = _listed(judge, case, party)
    call = "\n".join(_in_context(case, f"result = kernel({listed})"))
    if deviation.problem.later:
        call = f"results = [kernel({listed}) for _ in range({case.calls - 1})]\n{call}"
    if contract.refusal or contract.may_refuse or symptom == "writes-then-refuses":
        yield f"try:\n{textwrap.indent(call, '    ')}"
        yield "except Exception as error:\n    print('refused:', error)"
        if symptom not in (*_DAMAGE, *FATAL):  # Refusing is one way to mend it.
            yield "    raise SystemExit from None"
        elif symptom == "writes-then-refuses":
            yield "else:\n    raise SystemExit"
    else:
        yield call
    if judge.device == "cuda":
        yield "torch.ones(1, device='cuda'), torch.cuda.synchronize()"


def _assertions(
    judge: Judge, arguments: Arguments, case: Case, deviation: Deviation
) -> tuple[str, str]:
    """The code before the call, and the code after it."""
    schema, problem = judge.op.schemas[case.overload], deviation.problem
    parts = parts_of(judge.op, case, contract_of(judge.op, case))
    expected = parts[problem.member][1].result if parts else None
    member = f"[{problem.member}]" if schema.lists else ""
    written = schema.written and _variable(schema.written) + member
    result = written if written and member else f"result{member}"
    match "" if deviation.is_relative else problem.symptom:
        case "":
            return "", f"print({result}, {result}.stride())"
        case "accepts":
            return "", "raise AssertionError('the call was accepted')"
        case "wrong-values" if problem.element:
            return "", _compare(written or result, problem.element)
        case "wrong-dtype" | "wrong-shape" if expected:
            dtype = (
                case.storage(schema.written + member).dtype if schema.written else expected.dtype
            )
            return "", (
                f"found = tuple({result}.shape), {result}.dtype, {result}.device.type\n"
                f"assert found == ({expected.shape}, torch.{dtype}, {judge.device!r}), found"
            )
        case "out-of-bounds" if "fresh tensor" in problem.detail:
            poison = POISONS[case.poison]
            return (
                _GUARD_ALLOCATIONS.format(poison=poison, key=judge.device.upper()),
                f"assert all(guard.eq({poison}).all() for guard in list(guards)), 'an overrun'",
            )
        case "changes-input" if problem.detail.endswith(REFRAMED):
            name = _variable(problem.detail.split()[0])
            frame = f"{name}.shape, {name}.stride(), {name}.data_ptr()"
            return f"before = {frame}", f"assert ({frame}) == before"
        case "out-of-bounds" | "changes-input":
            return _unchanged(case, schema.written)
        case "writes-then-refuses":
            return _unchanged(case, None)
        case "stale-version":
            return f"before = {written}._version", f"assert {written}._version > before"
        case "not-in-place":
            place = f"{written}.data_ptr(), {written}.stride()"
            resizes = contract_of(judge.op, case).resizes
            kept = "" if resizes else " == before"
            return (
                "" if resizes else f"before = {place}",
                f"assert ({result}.data_ptr(), {result}.stride()) == ({place}){kept}",
            )
        case "returns-input":
            return "", _shares_no_storage(case, result)
        case "reuses-result":
            call = f"kernel({_listed(judge, case, deviation.party)}){member}"
            return "", (
                f"results = [{result}, *({call} for _ in range({case.calls - 1}))]\n"
                "assert len({each.data_ptr() for each in results}) == len(results), 'shared memory'"
            )
        case "hang":
            return (
                f"faulthandler.dump_traceback_later({arguments.timeout:g}, exit=True)",
                "faulthandler.cancel_dump_traceback_later()",
            )
        case "flood":
            return _CAPTURE_OUTPUT, _CHECK_OUTPUT
        case "sanitizer":
            return "# Run: PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer python THIS.py", ""
    return "", ""


def _compare(name: str, element: WrongElement) -> str:
    exact = element.bound == "0"
    by_text = "nan" in element.expected or (exact and element.expected in ("0.0", "-0.0"))
    same = "repr(actual) == repr(expected)" if by_text else "actual == expected"
    near = "" if exact else f" or abs(actual - expected) <= {element.bound}"
    return (
        f"actual, expected = {name}[{element.index}].item(), {element.expected}\n"
        f"assert {same}{near}, (actual, expected)"
    )


def _unchanged(case: Case, written: str | None) -> tuple[str, str]:
    """Every byte must be as it was, once `written` has been put back."""
    before = f"memories = {_memories(case)}\nbefore = [memory.clone() for memory in memories]"
    after = "assert all(map(torch.equal, memories, before)), 'memory changed that should not have'"
    if written is None:
        return before, after
    targets = []
    for view in (view for name, view in case.tensors.items() if parameter_of(name) == written):
        # copy_ refuses the repeats of an expanded tensor.
        dims = zip(view.shape, view.strides, strict=True)
        shape = tuple(min(size, 1) if step == 0 else size for size, step in dims)
        targets.append(f"flat{view.storage}.as_strided({shape}, {view.strides}, {view.offset})")
    return (
        f"{before}\ntargets = [{', '.join(targets)}]\noriginals = [t.clone() for t in targets]",
        f"for target, original in zip(targets, originals):\n    target.copy_(original)\n{after}",
    )


def _shares_no_storage(case: Case, result: str) -> str:
    addresses = ", ".join(f"{_variable(n)}.untyped_storage().data_ptr()" for n in case.tensors)
    return f"assert {result}.untyped_storage().data_ptr() not in [{addresses}]"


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
