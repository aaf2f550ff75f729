"""Kernels on stand-ins for the classes of Triton that atenport hooks into."""

import sys
from types import SimpleNamespace


class ASTSource:
    def make_ir(self):
        pass


class JITFunction:
    def __init__(self):
        self.compiled = set()

    def _do_compile(self, key):
        ASTSource().make_ir()
        self.compiled.add(key)

    def run(self, x, factor):
        if (key := (x.shape, x.stride(), factor)) not in self.compiled:
            self._do_compile(key)
        return x * factor


class Autotuner:
    """Its configs are factors, and it finds the last to be the fastest."""

    def __init__(self, configs):
        self.arg_names, self.configs, self.fn = ["x"], configs, JITFunction()

    def prune_configs(self, kwargs):
        return self.configs

    def run(self, x):
        return self.fn.run(x, self.configs[-1])


for module in ("runtime.autotuner", "runtime.jit", "compiler.compiler"):
    sys.modules[f"triton.{module}"] = SimpleNamespace(**globals())

_tuner, _chosen = Autotuner([2, 3]), {}


def doubled_until_tuned(x):
    """It keeps what it has launched for a shape, as some libraries do."""
    if x.shape not in _chosen:
        _chosen[x.shape] = int(_tuner.run(x.new_ones(x.shape)).max()) if x.numel() else 2
    return x * _chosen[x.shape]
