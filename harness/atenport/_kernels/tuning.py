"""In a worker: keeps Triton's autotuner from compiling and timing every config at every size.

A check has hundreds of sizes. The tuner may choose any config that it has not pruned, so a call
with the first of them is as valid as any, and is the same call in every worker.
"""

import sys
from collections.abc import Callable, Iterator
from functools import cache, partialmethod
from typing import Any

from atenport._engine.problems import NotRun

_has_skipped = False


def has_skipped_tuning() -> bool:
    return _has_skipped


def skip_tuning(skips: bool) -> None:
    if base := getattr(sys.modules.get("triton.runtime.autotuner"), "Autotuner", None):
        for tuner in _with_a_run_of_their_own(base):
            tuning_run = _own_run(tuner)
            tuner.run = partialmethod(_run, tuning_run) if skips else tuning_run


def _with_a_run_of_their_own(tuner: Any) -> Iterator[Any]:
    if "run" in vars(tuner):
        yield tuner
    for derived in tuner.__subclasses__():
        yield from _with_a_run_of_their_own(derived)


@cache
def _own_run(tuner: Any) -> Any:
    return tuner.run


def _run(tuner: Any, tuning_run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    global _has_skipped
    configs, last = tuner.configs, getattr(tuner, "best_config", None)
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))  # Pruning reads them.
    allowed = list(tuner.prune_configs(kwargs)) if len(configs) > 1 else []
    _has_skipped |= len(allowed) > 1
    for config in allowed[:1] + [last] * (last is not None and last in allowed[1:]):
        tuner.configs = [config]  # With one config it neither times nor caches.
        try:
            return tuning_run(tuner, *args, **kwargs)
        except NotRun:
            raise
        except Exception:  # The config may not fit this size, and then tuning passes over it.
            continue
        finally:
            tuner.configs = configs
    return tuning_run(tuner, *args, **kwargs)
