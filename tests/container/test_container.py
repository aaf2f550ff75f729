"""The container runner on a real engine: `nox -s container_tests`.

DOCKER_HOST and ATENPORT_BASE_IMAGE must name the engine and the base, so that running the suite
never downloads an image by surprise. The tests of GPU requests need an engine that was started with
tests/stand_ins in its PATH.
"""

import io
import os
import pty
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import docker
import pytest

import stand_ins
from atenport._container.launch import LABEL
from atenport._migration.workspace import Migration
from atenport._report.merge import read_result
from support import (
    GALLERY,
    ROOT,
    cli,
    edit,
    environment,
    finish,
    python,
    start_cli,
    wait_until,
    write,
)

BASE = os.environ.get("ATENPORT_BASE_IMAGE")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (BASE and os.environ.get("DOCKER_HOST")),
        reason="needs DOCKER_HOST and ATENPORT_BASE_IMAGE",
    ),
]

PARITY = ("parity", "--runner", "container")
MUL = ("--workspace", GALLERY, "--op", "mul", "--dtype", "int8", "--device", "cpu")
SLOW = "import time\n\ndef mul(a, b):\n    time.sleep(0.2)\n    return a * b\n"


@pytest.fixture(scope="module")
def engine():
    return docker.from_env(timeout=300)


@pytest.fixture(autouse=True)
def no_container_is_left(engine):
    def containers():
        return {each["Id"] for each in engine.api.containers(all=True)}

    before = containers()
    yield
    wait_until(lambda: containers() <= before, "no container is left", seconds=30)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """Through nox, on a host whose compilers cannot be used."""
    folder = tmp_path_factory.mktemp("first")
    file = folder / "new folder" / "result.json"
    nox = ("-m", "nox", "--noxfile", ROOT / "noxfile.py", "--envdir", folder / "nox")
    arguments = (*PARITY[1:], "--op", "triu", "--gpus", "none", "--json", "new folder/result.json")
    host = {"CXX": "absent", "CUDA_HOME": "/absent"}
    output = python(*nox, "-s", "parity", "--", *arguments, cwd=folder, env=host, status=0).stdout
    shutil.move(re.search("^Report folder: (.*)$", output, re.M)[1], folder / "report")
    return folder, file, output


@pytest.fixture(scope="module")
def stand_in_hook():
    output = finish(start_cli("shell", "--gpus", "GPU-absent", "-c", "true")).stdout
    if "GPU-absent: unknown device" not in output or shutil.which("nvidia-smi"):
        pytest.skip("needs an engine that was started with tests/stand_ins in its PATH")


def container_of(engine, process):
    def running():
        assert process.poll() is None, process.stdout.read()
        return engine.api.containers(filters={"label": f"{LABEL}={process.pid}"})

    wait_until(running, "the container runs")
    return engine.containers.get(running()[0]["Id"])


def start_slow_run(engine, folder):
    """Returns once the kernel is loaded in the container."""
    kernel = write(folder / "kernel.py", f"open('/tmp/loaded', 'w')\n{SLOW}")
    process = start_cli(*PARITY, *MUL, "--candidate", f"{kernel}:mul")
    container = container_of(engine, process)
    wait_until(lambda: container.exec_run("ls /tmp/loaded").exit_code == 0, "the kernel is loaded")
    return process, container


@contextmanager
def base_whose_apt_get(engine, script):
    program = "/usr/local/sbin/apt-get"
    text = f"FROM {BASE}\nRUN printf '#!/bin/sh\\n{script}\\n' > {program} && chmod +x {program}"
    tag = f"atenport-test-base:{secrets.token_hex(4)}"
    engine.images.build(fileobj=io.BytesIO(text.encode()), tag=tag, rm=True, network_mode="none")
    try:
        yield {"ATENPORT_BASE_IMAGE": tag}
    finally:
        engine.images.remove(tag, force=True)


def test_cpu_passes_and_cuda_is_compiled_but_not_run(first_run):
    folder, file, output = first_run
    cpu, cuda = read_result(file).results
    assert (cpu.verdict, cuda.verdict) == ("pass", "not-run")
    assert cuda.reason == "no GPU is visible; the CUDA code was only compiled"
    assert "Runner: container, because of --runner container." in output
    assert "Checking 1/1 triu on cpu" in output and f"Result file: {file}" in output
    packages = [path.name for path in folder.glob("nox/parity/lib/*/site-packages/*")]
    assert "docker" in packages and "torch" not in packages
    assert read_result(folder / "report/result.json") == read_result(file)
    assert "the CUDA code was only compiled" in (folder / "report/report.html").read_text()


def test_the_result_records_the_environment(first_run, engine):
    recorded = read_result(first_run[1]).environment
    container, base = recorded.container, engine.images.get(BASE)
    assert container.image_digest == engine.images.get(container.image).id
    assert container.base == BASE and container.base_digest in (base.id, *base.attrs["RepoDigests"])
    assert f"torch=={recorded.torch.partition('+')[0]} " in (ROOT / "locks/torch.txt").read_text()
    assert recorded.compilers[1].startswith(f"nvcc release {recorded.cuda}")
    assert "-O3" in recorded.flags[0] and "-gencode" in recorded.flags[1]
    assert recorded.atenport[0].isdigit()


def test_a_second_run_builds_nothing_and_has_the_same_digest(first_run):
    [row, _] = read_result(first_run[1]).results
    output = cli("parity", "--reproduce", first_run[1], "--gpus", "none", status=0)
    assert output.startswith("Runner: container, because the recorded run used one.")
    assert "Building" not in output
    assert f"same digest ({row.digest:012x})\nREPRODUCED" in output and row.digest
    assert "image" not in output and "compilers" not in output


def test_an_edit_rebuilds_one_file_and_no_image(first_run, tmp_path):
    workspace = tmp_path / "my ops, 100%"
    for side in ("legacy", "ported"):
        shutil.copytree(ROOT / side / "triangular", workspace / side / "triangular")
    source = workspace / "legacy/triangular/THTensorTriangular.c"
    text = source.read_text()
    arguments = (*PARITY, "--workspace", workspace.name, "--op", "triu", "--dtype", "int8")
    source.write_text(f"{text}// {secrets.token_hex(8)}\n")
    output = cli(*arguments, "--device", "cpu", cwd=tmp_path, status=0)
    built = [line for line in output.splitlines() if line.startswith("Building")]
    assert built == [f"Building 1/1 {source.name}"]

    (workspace / "ported/triangular/broken.cu").write_text("#error not CUDA\n")
    output = cli(*arguments, "--gpus", "none", cwd=tmp_path, status=3)
    assert f"error: {workspace}/ported/triangular/broken.cu does not compile" in output


@pytest.fixture
def users_folder(engine):
    """A folder, its owner, and a prefix that runs a command as that user, who is never root."""
    user = os.getuid() or 54321
    # The new user keeps the right to reach the engine's socket and the interpreter.
    switch = f"setpriv --reuid={user} --regid={user} --clear-groups"
    rights = "--inh-caps=+dac_override --ambient-caps=+dac_override"
    with tempfile.TemporaryDirectory(prefix="a folder ") as folder:
        os.chown(folder, user, -1)
        yield Path(folder).resolve(), user, [] if os.getuid() else f"{switch} {rights}".split()
    if not os.getuid():
        engine.api.remove_volume(f"atenport-cache-{user}", force=True)


def test_a_finding_has_status_1_and_the_files_belong_to_the_caller(users_folder):
    folder, user, switch = users_folder
    write(folder / "helper.py", "def product(a, b):\n    return a * b + 1\n")
    source = f"""
        import os
        from helper import product as mul
        assert os.getuid() == {user}
    """
    write(folder / "my kernel.py", source)
    words = [*PARITY, *MUL, "--candidate", "my kernel.py:mul", "--json=r.json", "--junit=r.xml"]
    done = subprocess.run(
        [*switch, sys.executable, "-m", "atenport", *map(str, words)],
        env=environment(ATENPORT_CACHE=folder / "cache", PYTHONDONTWRITEBYTECODE=1),
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stdout + done.stderr
    assert f"atenport replay '{folder}/r.json'" in done.stdout
    assert [(folder / name).stat().st_uid for name in ("r.json", "r.xml")] == [user, user]
    assert read_result(folder / "r.json").arguments.candidate == f"{folder}/my kernel.py:mul"


def test_bad_usage_inside_has_status_2(tmp_path):
    write(tmp_path / "mine.py", "import a_package_of_my_own")
    output = cli(*PARITY, *MUL, "--candidate", "mine:mul", cwd=tmp_path, status=2)
    assert "No module named 'a_package_of_my_own'" in output and "--runner local" in output


def test_bench_runs_from_an_installed_package(first_run, tmp_path):
    python("-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT, status=0)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as archive:
        archive.extractall(tmp_path / "site")
    write(tmp_path / "site/torch.py", "raise ImportError('this is the host\\'s torch')")
    options = (
        "--op",
        "triu",
        "--device",
        "cpu",
        "--row",
        "tiny",
        "--seconds",
        0,
        "--json",
        "b.json",
    )
    installed = {"cwd": tmp_path, "env": {"PYTHONPATH": tmp_path / "site"}}
    cli("bench", "--runner", "container", *options, status=0, **installed)
    result = read_result(tmp_path / "b.json")
    assert result.timings and result.arguments.rows == ["tiny"]
    assert result.environment.container == read_result(first_run[1]).environment.container


@pytest.mark.thorough
def test_plain_docker_build_and_run(first_run, engine):
    def plain_docker(*words):
        settings = {"DOCKER_BUILDKIT": "0"}  # BuildKit would not reuse the runner's layers.
        return subprocess.check_output(["docker", *words], env=os.environ | settings, text=True)

    tag, user = "atenport-test:plain", f"{os.getuid()}:{os.getgid()}"
    network = os.environ.get("ATENPORT_BUILD_NETWORK", "default")
    plain_docker("build", f"--network={network}", f"--build-arg=BASE_IMAGE={BASE}", "-t", tag, ROOT)
    try:
        output = plain_docker(
            *("run", "--rm", "--network=none", f"--user={user}"),
            *(f"--volume=atenport-cache-{os.getuid()}:/var/lib/atenport", tag),
            *("parity", "--op", "tril", "--dtype", "int8"),
        )
    finally:
        engine.images.remove(tag)
    assert "PASS" in output and "the CUDA code was only compiled" in output


def test_the_shell_is_locked_down_and_passes_on_its_status(tmp_path):
    write(tmp_path / "here.txt", "seen")
    script = f"""
        cat here.txt; echo
        for folder in . / /opt/atenport-env '{ROOT}/ported' '{ROOT}/harness/atenport' /tmp ~; do
          if [ -w "$folder" ]; then echo "writable $folder"; fi
        done
        echo $(cut -d: -s -f1 /proc/net/dev) $MAX_JOBS ${{A_SECRET-unset}}
        atenport --help | grep -c Usage
        exit 42
    """
    env = {"MAX_JOBS": 1, "A_SECRET": "set"}
    output = cli("shell", "--gpus", "none", "-c", script, cwd=tmp_path, env=env, status=42)
    assert output == "seen\nwritable /tmp\nwritable /var/lib/atenport\nlo 1 unset\n1\n"


def test_the_shell_takes_a_pipe_or_a_terminal():
    command = [sys.executable, "-m", "atenport", "shell", "--gpus", "none"]
    done = subprocess.run(command, input=b"echo $((6 * 7))", env=environment(), capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"42\n")
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, env=environment()) as process:
        os.write(ours, b"[ -t 0 ] && exit 7; exit 8\n")
        assert process.wait(120) == 7


def test_a_failed_pull_is_one_message():
    class EmptyRegistry(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), EmptyRegistry) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        base = f"127.0.0.1:{server.server_port}/absent:1"
        output = cli(*PARITY, env={"ATENPORT_BASE_IMAGE": base}, status=3)
        server.shutdown()
    assert f"error: The engine cannot pull the base image {base}: " in output
    assert "set ATENPORT_BASE_IMAGE" in output


def test_a_failed_build_step_is_named_with_its_output(engine):
    with base_whose_apt_get(engine, "echo the disk is full >&2; exit 1") as env:
        output = cli(*PARITY, env=env, status=3).partition("error: ")[2]
    assert "does not build" in output and ": RUN apt-get update" in output
    assert "\n  the disk is full\n" in output


def test_ctrl_c_ends_the_build_of_the_image(engine):
    with base_whose_apt_get(engine, "sleep 600") as env:
        before = len(engine.api.containers())
        process = start_cli(*PARITY, env=env)
        wait_until(lambda: len(engine.api.containers()) > before, "the step runs")
        process.send_signal(signal.SIGINT)
        assert "Interrupted." in finish(process, 130).stdout
        wait_until(lambda: len(engine.api.containers()) == before, "the step ends")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP], ids=lambda number: number.name)
def test_ctrl_c_keeps_the_results_so_far(engine, tmp_path, number):
    # Under nohup the child would inherit an ignored SIGHUP, and rightly carry on.
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    try:
        process, _ = start_slow_run(engine, tmp_path)
    finally:
        signal.signal(signal.SIGHUP, inherited)
    process.send_signal(number)
    output = finish(process, 130).stdout
    assert "INTERRUPTED: " in output and "Result file" in output and "Traceback" not in output


def test_ctrl_c_while_the_container_starts(engine):
    process = start_cli(*PARITY, *MUL, "--candidate", "torch:mul")
    container_of(engine, process)
    process.send_signal(signal.SIGINT)
    assert finish(process, 130).stdout.splitlines()[2:] == [
        "Interrupted. No container is left behind."
    ]


def test_the_run_ends_with_a_caller_that_is_killed(engine, tmp_path):
    process, container = start_slow_run(engine, tmp_path)
    process.kill()
    finish(process)
    try:
        container.wait(timeout=20)
    finally:
        container.remove(force=True)


def test_running_out_of_memory_is_one_message(engine, tmp_path):
    # The spec runs in the container's main process, and waits there for its limit.
    shutil.copytree(GALLERY / "ported/product", tmp_path / "ported/product")
    source = """
        import os, time
        while not os.path.exists("/tmp/limited"):
            time.sleep(0.05)
        hoard = b"x" * 2**30
    """
    write(tmp_path / "ported/product/spec.py", source)
    process = start_cli(*PARITY, "--workspace", tmp_path, "--candidate", "torch:mul", "--gpus=none")
    container = container_of(engine, process)
    container.update(mem_limit="256m", memswap_limit="256m")
    container.exec_run("touch /tmp/limited", detach=True)
    [_, _, line] = finish(process, 3).stdout.splitlines()
    assert line.startswith("error: The container ran out of memory")


def test_a_container_that_is_killed_is_no_finding(engine):
    process = start_cli(*PARITY, *MUL, "--candidate", "torch:mul")
    container_of(engine, process).kill()
    assert "ended with status 137 before it had a result" in finish(process, 3).stdout


def test_with_no_gpu_to_attach_only_a_run_that_needs_one_stops(stand_in_hook):
    assert cli("shell", "-c", "true", status=0) == (
        "Going on without a GPU: initialization error: nvml error: driver not loaded.\n"
    )
    assert "No GPU can be attached" in cli(*PARITY, "--device", "cuda", status=3)


@pytest.mark.parametrize(
    ("gpus", "message"),
    [
        ("GPU-old", "The NVIDIA driver is too old for the image: CUDA 13.0 needs 580"),
        ("2,GPU-fe", "No GPU can be attached to the container: device error: 2,GPU-fe: unknown"),
        ("nvidia.com/gpu=0", "CDI"),
        ("0,1", "CUDA was asked for, but no GPU is visible"),  # Accepted, with nothing attached.
    ],
)
def test_a_gpu_that_does_not_work_has_status_3(stand_in_hook, gpus, message):
    [_, line] = cli(*PARITY, "--op", "triu", "--gpus", gpus, status=3).splitlines()
    assert message in line


def test_auto_takes_an_engine_that_can_attach_a_gpu(stand_in_hook, tmp_path):
    env = stand_ins.driver(tmp_path, "580.65.06")
    first, second = cli("parity", "--gpus", "GPU-shown", env=env, status=3).splitlines()
    assert first.startswith("Runner: container, because Docker ") and "can attach a GPU" in first
    assert "CUDA was asked for" in second  # It does not pass on the CPU alone.
    assert python("-m", "atenport._cli.needs_torch", "--gpus=GPU-shown", env=env).stdout == "no\n"
    output = cli("doctor", env=env | {"PATH": tmp_path}, status=3)
    assert "runner: local, because Docker " in output and "cannot attach a GPU" in output


@pytest.mark.parametrize(
    ("gpus", "cause"), [("all", "driver not loaded"), ("0,1", "its container has none")]
)
def test_no_image_is_built_for_an_engine_that_shows_no_gpu(
    gpus, cause, engine, stand_in_hook, tmp_path
):
    env = stand_ins.driver(tmp_path, "580.65.06")
    options = (*MUL, "--candidate", "torch:mul", "--shard", "1/99", "--gpus", gpus)
    first = finish(start_cli("parity", *options, env=env)).stdout.splitlines()[0]
    assert first.startswith("Runner: local, because Docker ") and cause in first
    assert python("-m", "atenport._cli.needs_torch", "--gpus", gpus, env=env).stdout == "yes\n"
    with base_whose_apt_get(engine, "exit 1") as unbuilt:
        output = cli(*PARITY, "--gpus", gpus, env=unbuilt, status=3)
    assert cause in output and "Building the image" not in output


@pytest.mark.thorough
def test_a_migration_is_checked_and_replayed_without_the_hosts_compilers(tmp_path):
    source, root = ROOT / "examples/row_shift", tmp_path / "workspace"
    cli("migrate", "init", source, "--workspace", root, "--device", "cpu", status=0)
    record = ("migrate", "record", "--workspace", root, "--", sys.executable, "demo.py")
    cli(*record, status=0, cwd=source)
    edit(root / "work/row_shift/__init__.py", ".zero_()", "")
    there = {"cwd": tmp_path, "env": {"CXX": "absent"}}
    output = cli("migrate", "next", "--runner", "container", "--gpus", "none", status=1, **there)
    assert "leaves output unwritten" in output
    migration = Migration(root)
    assert migration.state.steps[-1].verdict == "differs"
    assert migration.last_check().run.environment.container.image_digest
    replayed = cli("replay", root / "last-check.json", status=1, **there)
    assert "Runner: container" in replayed and "leaves output unwritten" in replayed
