"""In a worker: keeps Triton's autotuner from compiling and timing every config at every size.

A check has hundreds of sizes. The tuner may choose any config that it has not pruned, so a call
with the one that it chose last is as valid as any.
"""

import sys
from collections.abc import Callable
from functools import cache, partialmethod
from typing import Any


def keep_tuned_configs(keeps: bool) -> None:
    """A tuner's first call still tunes. Subclasses with a `run` of their own always do."""
    if tuner := getattr(sys.modules.get("triton.runtime.autotuner"), "Autotuner", None):
        tuning_run = _own_run(tuner)
        tuner.run = partialmethod(_run, tuning_run) if keeps else tuning_run


@cache
def _own_run(tuner: Any) -> Any:
    return tuner.run


def _run(tuner: Any, tuning_run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    configs, last = tuner.configs, getattr(tuner, "best_config", None)
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))  # Pruning reads them.
    if last is not None and len(configs) > 1 and last in tuner.prune_configs(kwargs):
        tuner.configs = [last]  # With one config it neither times nor caches.
        try:
            return tuning_run(tuner, *args, **kwargs)
        except Exception:  # The config may not fit this size, and then tuning passes over it.
            pass
        finally:
            tuner.configs = configs
    return tuning_run(tuner, *args, **kwargs)
