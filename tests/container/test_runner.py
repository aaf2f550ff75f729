"""Choosing a runner and GPUs, and the image's inputs. None of this needs an engine."""

import os
import re
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import stand_ins
from atenport._base.errors import IMAGE_VARIABLE, UsageError
from atenport._container import image, layout
from atenport._container.engine import Engine
from atenport._container.gpus import Gpus
from atenport._container.mounts import sources_for
from atenport._engine.workers.callables import find
from atenport._report.merge import read_result
from atenport._report.model import Container
from atenport._toolchain.driver import driver_version
from atenport._toolchain.machine import Machine
from support import GALLERY, ROOT, cli, environment, python, write

MUL = ("--workspace", GALLERY, "--op", "mul", "--dtype", "int8", "--candidate", "torch:mul")


@pytest.fixture
def no_engine(tmp_path):
    return {"DOCKER_HOST": f"unix://{tmp_path}/absent"}


def needs_torch(*arguments, env):
    return python("-m", "atenport._cli.needs_torch", *arguments, env=env, status=0).stdout.strip()


@pytest.mark.compiles
def test_auto_runs_locally_with_no_engine_and_records_the_driver(tmp_path, no_engine):
    env = no_engine | stand_ins.driver(tmp_path, "580.65.06")
    file = tmp_path / "result.json"
    output = cli("parity", *MUL, "--device", "cpu", "--json", file, env=env, status=0)
    assert output.startswith("Runner: local, because no Docker engine answers at unix://")
    recorded = read_result(file).environment
    assert (recorded.driver, recorded.container) == ("580.65.06", None)


@pytest.mark.compiles
@pytest.mark.parametrize(
    ("driver", "major", "why"),
    [
        ("575.57.08", 9, "575.57.08 is too old: CUDA 13.0 needs 580"),
        ("580.65.06", 7, "needs compute capability 7.5 or newer, and the GPU has 7.0"),
    ],
)
def test_auto_leaves_the_image_to_machines_that_can_run_it(driver, major, why, tmp_path, no_engine):
    env = no_engine | stand_ins.driver(tmp_path, driver, major)
    script = "from atenport._container.choice import choose; print(choose('auto'))"
    output = python("-c", script, env=env, status=0).stdout
    assert output.startswith("local") and why in output


@pytest.mark.skipif(bool(driver_version()), reason="needs a machine with no NVIDIA driver")
def test_auto_does_not_load_the_sdk_without_a_driver(no_engine):
    script = (
        "import sys, atenport._cli.main; from atenport._container.choice import choose; "
        "print(choose('auto'), 'docker' in sys.modules)"
    )
    output = python("-c", script, env=no_engine, status=0).stdout
    assert re.fullmatch("local, because no NVIDIA driver .* False\n", output)


@pytest.mark.parametrize(
    ("driver", "cuda", "why"),
    [("570.1", "13.0", "too old"), ("570.1", "12.8", "no GPU"), (None, "13.0", "no GPU")],
)
def test_an_old_driver_is_named_as_the_reason_for_no_gpu(driver, cuda, why):
    assert why in Machine("2.14.1", "", "", True, cuda, "AVX2", 1, (), driver).why_no_gpu


def test_some_engines_never_attach_a_gpu():
    assert "Podman 5.4 or newer" in Engine(None, {"ServerVersion": "4.9.3"}, True).why_never_gpus
    assert not Engine(None, {"ServerVersion": "5.10.0"}, True).why_never_gpus
    desktop = {"OperatingSystem": "Docker Desktop", "KernelVersion": "6.10.14-linuxkit"}
    assert "only on Windows" in Engine(None, desktop, False).why_never_gpus
    on_wsl = Engine(None, desktop | {"KernelVersion": "6.6.87.2-microsoft-standard-WSL2"}, False)
    assert on_wsl.offers_gpus and not on_wsl.why_never_gpus


def test_an_engine_offers_gpus_through_a_runtime_a_hook_or_cdi(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    plain = {"Runtimes": {"runc": {}}, "CDISpecDirs": [str(tmp_path), str(tmp_path / "absent")]}
    write(tmp_path / "other.yaml", "kind: example.com/device")
    assert not Engine(None, plain, False).offers_gpus
    assert Engine(None, {"Runtimes": {"nvidia": {}}}, False).offers_gpus
    write(tmp_path / "nvidia.yaml", "kind: nvidia.com/gpu")
    assert Engine(None, plain, False).offers_gpus
    monkeypatch.setenv("PATH", str(Path(stand_ins.__file__).parent))
    assert Engine(None, {}, False).offers_gpus


@pytest.mark.parametrize(
    "command", ["parity --runner container", "bench --runner container", "shell"]
)
def test_no_engine_is_one_line(command, no_engine):
    [line] = cli(*command.split(), env=no_engine, status=3).splitlines()
    assert line.startswith("error: No Docker engine answers") and "No such file" in line


def test_no_permission_is_one_line(tmp_path):
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path := tmp_path / "s"))
        listener.listen()
        path.chmod(0)
        done = subprocess.run(
            [*unprivileged, sys.executable, "-m", "atenport", "parity", "--runner", "container"],
            env=environment(DOCKER_HOST=f"unix://{path}"),
            capture_output=True,
            text=True,
        )
    [line] = done.stderr.splitlines()
    assert done.returncode == 3 and "no permission" in line and "docker group" in line


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--op tiru", "Unknown op"),
        ("--gpus 0,", "--gpus is all, none"),
        ("--gpus all,0", "--gpus is all, none"),
        ("--gpus none --device cuda", "--gpus none cannot go"),
    ],
)
def test_a_mistake_is_found_before_the_engine_is_asked(arguments, message, no_engine):
    words = ("parity", "--runner", "container", *arguments.split())
    assert message in cli(*words, env=no_engine, status=2)


def test_nox_installs_torch_only_for_the_local_runner(no_engine):
    assert needs_torch("--op", "triu", env=no_engine) == "yes"
    assert needs_torch("--runner=local", env=no_engine) == "yes"
    for arguments in ("--runner container", "--runner elsewhere", "--help"):
        assert needs_torch(*arguments.split(), env=no_engine) == "no"


def test_gpus_become_the_engines_requests():
    def cdi(*names):
        return {"driver": "cdi", "device_ids": [f"nvidia.com/gpu={name}" for name in names]}

    nvidia = {"driver": "nvidia", "capabilities": [["gpu"]]}
    assert Gpus.parse("all").requests(False) == [nvidia | {"count": -1}, cdi("all")]
    assert Gpus.parse("1, GPU-fe").requests(False) == [
        nvidia | {"device_ids": ["1", "GPU-fe"]},
        cdi("1", "GPU-fe"),
    ]
    assert Gpus.parse("nvidia.com/gpu=1").requests(False) == [cdi("1")]
    assert Gpus.parse("1").requests(is_podman=True) == [cdi("1")]
    assert Gpus.parse("none").requests(False) == []


def test_gpus_override_the_callers_selection(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    assert Gpus.parse(None).container_environment()["CUDA_VISIBLE_DEVICES"] == "3"
    assert Gpus.parse(None).local_environment() == Gpus.parse("1").container_environment() == {}
    assert Gpus.parse("nvidia.com/gpu=1").local_environment()["CUDA_VISIBLE_DEVICES"] == "1"
    assert Gpus.parse("none").local_environment()["CUDA_VISIBLE_DEVICES"] == ""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert Gpus.parse(None).requests(False) == []


@pytest.mark.slow
def test_a_gpu_that_was_named_is_required():
    assert "CUDA was asked for" in cli("parity", *MUL, "--runner=local", "--gpus=99", status=3)


def test_mounts_follow_links_and_never_hide_the_image(tmp_path, monkeypatch):
    (tmp_path / "space/ported").mkdir(parents=True)
    (tmp_path / "space/ported/product").symlink_to(GALLERY / "ported/product")
    monkeypatch.chdir("/")
    mounts = sources_for(str(tmp_path / "space"), "/opt/kernel.py:mul", with_current=True).mounts
    assert {tmp_path / "space", GALLERY / "ported/product", Path("/opt/kernel.py")} <= set(mounts)
    assert not {Path("/"), Path("/opt")} & set(mounts)
    monkeypatch.setattr("atenport._container.mounts._NEEDED", [tmp_path / "space/cuda"])
    with pytest.raises(UsageError, match="would hide"):
        sources_for(str(tmp_path / "space"), None, with_current=False)


def test_a_result_file_can_pin_the_base_but_not_replace_it(monkeypatch):
    monkeypatch.delenv("ATENPORT_BASE_IMAGE", raising=False)
    pinned, foreign = (f"{name}@sha256:{'a' * 64}" for name in ("nvidia/cuda", "other/cuda"))
    assert image.base_name(Container(base="", base_digest=pinned)) == pinned
    assert image.base_name(Container(base=foreign, base_digest=foreign)) == layout.DEFAULT_BASE
    monkeypatch.setenv("ATENPORT_BASE_IMAGE", "mine")
    assert image.base_name(Container(base="", base_digest=pinned)) == "mine"


@pytest.mark.parametrize("name", layout.INPUTS)
def test_the_tag_follows_each_input(name, tmp_path, monkeypatch):
    before, text = image.image_tag("base"), layout.INPUTS[name].read_text()
    assert image.image_tag("other base") != before
    monkeypatch.setitem(layout.INPUTS, name, write(tmp_path / "copy", text))
    assert image.image_tag("base") == before
    write(tmp_path / "copy", f"{text}# A change.\n")
    assert image.image_tag("base") != before


def test_the_harness_and_the_dockerfile_agree():
    stage = (ROOT / "Dockerfile").read_text().partition(f"\nFROM {layout.STAGE}")[0]
    assert f"ARG BASE_IMAGE={layout.DEFAULT_BASE}\n" in stage
    assert f"HOME={layout.HOME} " in stage and f"venv {layout.ENVIRONMENT}\n" in stage
    assert {"Dockerfile", *re.findall(r"^COPY (\S+)", stage, re.M)} == set(layout.INPUTS)
    assert f":{layout.CUDA}." in layout.DEFAULT_BASE
    assert f"\ncuda-toolkit=={layout.CUDA}." in (ROOT / "locks/torch.txt").read_text()


def test_the_locks_cover_the_dependencies():
    pins = []
    for lock in (ROOT / "locks").iterdir():
        for line in lock.read_text().replace("\\\n", "").splitlines():
            found = re.fullmatch(r"([\w.-]+)==(\S+)( ; [^/]+?)?( +--hash=sha256:\w{64})+", line)
            assert found, f"{lock} holds more than pins and their hashes: {line[:80]}"
            pins.append((canonicalize_name(found[1]), found[2]))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = project["dependency-groups"]
    wanted = [*project["project"]["dependencies"], *groups["image"], *groups["image-torch"]]
    for each in map(Requirement, [*wanted, *project["build-system"]["requires"]]):
        versions = [version for name, version in pins if name == canonicalize_name(each.name)]
        assert versions and all(v in each.specifier for v in versions), f"{each}: nox -s lock"


def test_a_package_that_the_image_lacks_points_to_the_local_runner(tmp_path, monkeypatch):
    candidate = write(tmp_path / "kernel.py", "import a_package_of_mine\n")
    monkeypatch.setenv(IMAGE_VARIABLE, "base")
    with pytest.raises(UsageError, match="--runner local has yours"):
        find(f"{candidate}:triu")
