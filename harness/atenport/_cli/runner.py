"""Takes a job to the runner that `--runner` and `--gpus` ask for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from atenport._base.errors import UsageError
from atenport._cli import options, output
from atenport._container.choice import choose
from atenport._container.gpus import Gpus
from atenport._container.job import AnyJob, T
from atenport._report.model import Environment
from atenport._report.terminal import new_console, say


def run(
    job: AnyJob[T],
    runner: options.RunnerChoice | None,
    gpu_names: str | None = None,
    recorded: Environment | None = None,
) -> T:
    """`recorded` is the environment of an earlier run that this one repeats.

    With no `runner` it is local, and there is no choice to announce."""
    arguments, gpus = job.arguments, Gpus.parse(gpu_names)
    job.prepare()
    if gpus.required and not arguments.devices and not arguments.sanitize:
        arguments.devices = ["cpu", "cuda"]
    needs_gpu = "cuda" in arguments.devices or arguments.sanitize
    if needs_gpu and gpu_names == "none":
        raise UsageError("--gpus none cannot go with a run that needs CUDA.")

    choice = choose(runner.value if runner else "local", recorded, gpus)
    if runner:
        say(new_console(), f"Runner: {choice}.")
    if runner and arguments.workspace:
        say(new_console(), f"Workspace: {arguments.workspace}")
    if not choice.engine:
        os.environ.update(gpus.local_environment())
        with output.progress() as progress:
            return job.perform(progress)

    from atenport._container.image import base_name, is_built, prepare_image
    from atenport._container.preflight import require_gpu
    from atenport._container.run import run_in_container

    if arguments.devices == ["cpu"]:
        gpus = Gpus(())
    gpus = replace(gpus, required=needs_gpu or choice.for_its_gpu)
    with announcing_interruption():
        base = base_name(recorded.container if recorded else None)
        if (
            gpus.required
            and gpus.names
            and not (choice.for_its_gpu or is_built(choice.engine, base))
        ):
            require_gpu(choice.engine, gpus)
        image = prepare_image(choice.engine, base, output.tell)
        with output.progress() as progress:
            return run_in_container(choice.engine, image, job, gpus, progress, output.tell)


@contextmanager
def announcing_interruption() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        output.tell("Interrupted. No container is left behind.")
        raise
