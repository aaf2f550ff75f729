"""The script that other_torch.py gives to another Python, which has torch and perhaps no more.

It logs torch's version, then a verdict on loading, and then one on each case.
"""

import functools
import importlib
import importlib.util
import json
import os
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import torch.utils.cpp_extension


@functools.cache
def _load(name: str, file: str) -> Any:
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    torch.ops.load_library(file)  # A library may have ops, and no Python module.
    try:
        module = importlib.util.module_from_spec(spec)
    except ImportError:
        return file
    spec.loader.exec_module(module)
    return module


def _verdicts(job: dict[str, Any], portable: dict[str, Any]) -> Iterator[tuple[str, str]]:
    sys.path[:0] = [os.path.normpath(Path(job["root"], each)) for each in job["folders"]]
    by_load = {name: file for name, file, is_jit in job["modules"] if is_jit}
    vars(torch.utils.cpp_extension)["load"] = lambda name, *_, **__: _load(name, by_load[name])
    try:
        for _, file, _ in job["modules"]:
            torch.ops.load_library(file)
    except OSError as error:
        yield "differs", str(error.__cause__ or error)
        return
    yield "loads", ""
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    for case in job["cases"]:
        if case["device"] == "cuda" and not torch.cuda.is_available():
            yield "not-run", "its torch sees no GPU"
            continue
        sys.path.insert(0, os.path.normpath(Path(job["root"], case["folder"])))
        name = case["module"]
        try:
            module = (
                _load(name, by_load[name]) if name in by_load else importlib.import_module(name)
            )
        except ModuleNotFoundError as error:
            yield "not-run", f"importing {name} needs {error.name}, which it lacks"
        else:
            function = functools.reduce(getattr, case["name"].split("."), module)
            yield _verdict(case, function, portable)


def _verdict(case: dict[str, Any], function: Any, portable: dict[str, Any]) -> tuple[str, str]:
    # In this mode empty() is full of NaN, so an element that is never written shows.
    torch.set_deterministic_debug_mode("warn" if case["poison"] else "default")
    call = portable["Archive"](Path(case["call"]))
    try:
        outputs = portable["observe"](call, function, case["variant"])
    except Exception as error:
        return ("differs", f"it raises {error!r}") if case["answer"] else ("agrees", "")
    if not case["answer"]:
        return "differs", "it accepts a call that the original refuses"
    wrong = [text for _, text in portable["Answer"](Path(case["answer"])).differences(outputs)]
    return ("differs", wrong[0]) if wrong else ("agrees", "")


def main(portable: str, job_file: str) -> None:
    job = json.loads(Path(job_file).read_text())
    with open(job["log"], "w", buffering=1) as log:
        print(json.dumps(torch.__version__), file=log)
        for verdict in _verdicts(job, runpy.run_path(portable)):
            print(json.dumps(verdict), file=log)


if __name__ == "__main__":
    main(*sys.argv[1:])
