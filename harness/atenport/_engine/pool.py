"""Checks rows side by side, as far as the cores and the GPUs allow."""

import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed

from atenport._base.names import DEVICES, Progress
from atenport._base.text import counted
from atenport._engine.results import Row
from atenport._engine.workers.process import Zygote
from atenport._toolchain.machine import Machine, cores

_MAX_CPU_WORKERS = 4
_GPU_BYTES_PER_WORKER = 8 << 30


def _gpu_places(machine: Machine) -> list[int]:
    """A GPU's number for each worker. Most of a check is host work, so workers share a GPU."""
    most = max(cores() // 2 // max(len(machine.gpus), 1), 1)
    return [
        index
        for turn in range(most)
        for index, gpu in enumerate(machine.gpus)
        if turn == 0 or turn < gpu.memory // _GPU_BYTES_PER_WORKER
    ]


def check_rows(
    rows: list[Row],
    check_row: Callable[[Row, int], None],
    machine: Machine,
    zygote: Zygote,
    progress: Progress,
    most_on_cpu: int = _MAX_CPU_WORKERS,
) -> None:
    """`check_row` also gets the number of the GPU to use."""
    places = _gpu_places(machine)
    counts = {"cpu": min(cores(), most_on_cpu), "cuda": max(len(places), 1)}
    free_gpus: queue.SimpleQueue[int] = queue.SimpleQueue()
    for gpu in places:
        free_gpus.put(gpu)

    def check(row: Row) -> Row:
        gpu = free_gpus.get() if row.device == "cuda" else 0
        try:
            check_row(row, gpu)
        finally:
            if row.device == "cuda":
                free_gpus.put(gpu)
        return row

    pools = {device: ThreadPoolExecutor(counts[device]) for device in DEVICES}
    try:
        progress("Checking", 0, len(rows), "")
        jobs = [pools[row.device].submit(check, row) for row in rows]
        for done, job in enumerate(as_completed(jobs), 1):
            row = job.result()
            found = f"{counted(row.cases, 'case')}, {counted(len(row.findings), 'finding')}"
            progress("Checking", done, len(rows), f"{row.op} on {row.device}: {found}")
    except BaseException:
        zygote.interrupted.set()
        raise
    finally:
        for pool in pools.values():
            pool.shutdown(cancel_futures=True)
