"""The fixed parts of a finding's script."""

HELPERS = '''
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
        turn = (places // len(values)) ** 2 % 2147483647 * 1103515245 % 2147483647
        turn = turn**2 % 2147483647 * turns
        table = torch.tensor(values, dtype=flat.dtype)
        flat[places] = picked = table[(places + turn) % len(values)].to(flat.device)
        picked.zero_()  # Or a result that is never written may find them in its memory.
    return flat.as_strided(shape, strides, offset)

'''

GUARD_ALLOCATIONS = """\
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

WATCH_FOR_EXIT = """\
if child := os.fork():  # The kernel exits with status 0, so only a parent can tell.
    assert os.waitpid(child, 0)[1] == 77 << 8, "the kernel ended the process"
    raise SystemExit"""

CAPTURE_OUTPUT = """\
printed, streams = tempfile.TemporaryFile(), (os.dup(1), os.dup(2))
os.dup2(printed.fileno(), 1), os.dup2(printed.fileno(), 2)
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 28, 1 << 28))  # It may never stop."""

CHECK_OUTPUT = """\
sys.stdout.flush(), os.dup2(streams[0], 1), os.dup2(streams[1], 2)
assert printed.seek(0, os.SEEK_END) < 1 << 20, "the kernel floods its output\""""

FORM = """\
def form(x):
    if isinstance(x, torch.Tensor):
        return tuple(x.shape), x.dtype, x.device.type
    return float if isinstance(x, float) else x
"""

FAKE = """\
real = dict(flatten(result, "result"))
with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
    faked = dict(flatten({call}, "result"))
for name, x in real.items():
    if isinstance(x, torch.Tensor):
        assert form(faked[name]) == form(x), (form(faked[name]), form(x))
        assert faked[name].stride() == x.stride(), (faked[name].stride(), x.stride())"""

WARM_UP = """\
targets = [{floats}]
originals = [target.clone() for target in targets]
for target in targets:
    target.mul_(0.5)
{call}
for target, original in zip(targets, originals):
    target.copy_(original)"""

BACKWARD = """\
ends = ends_of({differentiated})
incoming = {{name: g.to(ends[name].device) for name, g in incoming_gradients(ends).items()}}
incoming = {{name: ({layout}) if g.dim() else g for name, g in incoming.items()}}
given = [g.clone() for g in incoming.values()]
found = gradients(ends, incoming, leaves)
assert all(map(torch.equal, given, incoming.values())), "backward changed its incoming gradient\""""
GRADIENT_LAYOUTS = {
    "transposed": "g.mT.contiguous().mT if g.dim() > 1 else g",
    "stepped": "g.repeat_interleave(2, -1)[..., ::2]",
    "expanded": "g.flatten()[-1].expand(g.shape)",
    "expanded-columns": "g[..., -1:].contiguous().expand(g.shape)",
}
