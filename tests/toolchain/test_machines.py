"""Other people's toolkits, compilers and GPUs, as stand-ins."""

import platform
import shlex
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from atenport._base.errors import SetupError
from atenport._migration.extension.surveyor import can_run_cuda
from atenport._ports.gpus import usable_gpus
from atenport._ports.run import Run
from atenport._report.model import Arguments
from atenport._toolchain import toolkit
from atenport._toolchain.machine import Gpu, Machine
from atenport._toolchain.toolchain import Toolchain
from support import write

KNOWN = {"12": "50 60 61 70 75 80 86 89 90", "13": "75 80 86 87 89 90 100 103 110 120 121"}
PASCAL, VOLTA, AMPERE = Gpu("P4", "6.1"), Gpu("V100", "7.0"), Gpu("A10", "8.6")


def program(path, script):
    write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return path


def install(home, release, headers="include"):
    known = " ".join(f"compute_{number}" for number in KNOWN[release[:2]].split())
    answers = f'[ "$1" = --version ] && echo "Cuda tools, release {release}" || echo {known}'
    program(home / "bin/nvcc", answers)
    write(home / headers / "cuda_runtime.h", "")
    return home


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """It has an A10 and torch for CUDA 13, and no toolkit."""
    program(tmp_path / "bin/g++", "echo g++ 12")
    monkeypatch.setenv("PATH", f"{tmp_path}/first/bin:{tmp_path}/bin")
    monkeypatch.setattr(toolkit, "_USUAL_HOME", tmp_path / "usr/cuda")
    monkeypatch.setattr(toolkit, "sys", SimpleNamespace(path=[]))
    for name in ("CUDA_HOME", "CXX", "TORCH_CUDA_ARCH_LIST"):
        monkeypatch.delenv(name, raising=False)
    torch = str(tmp_path / "site/torch")
    return Machine("2.14.1", "", torch, True, "13.0", "AVX2", 1, (AMPERE,), "580.65.06")


def run_on(machine, **arguments):
    zygote = SimpleNamespace(probe=lambda: machine)
    return Run(Arguments(ops=["triu"], **arguments), zygote, lambda *_: None)


def targets(machine):
    flags = Toolchain(machine, True).device_flags
    return " ".join(flag.rpartition("code=")[2] for flag in flags if "gencode" in flag)


@pytest.mark.parametrize(
    ("release", "cause"), [(None, "No CUDA compiler"), ("12.4", "Wrong CUDA version")]
)
def test_a_gpu_without_its_toolkit_leaves_the_cpu_to_run(release, cause, machine, tmp_path):
    if release:
        install(tmp_path / "first", release)
    run = run_on(machine)
    cpu, cuda = run.result.results
    assert run.rows == [cpu] and not run.toolchain.with_cuda
    assert cause in cuda.reason and "pip install 'cuda-toolkit[nvcc,cccl]==13.0.*'" in cuda.reason
    with pytest.raises(SetupError, match=f"CUDA was asked for, .*{cause}"):
        run_on(machine, devices=["cuda"])
    assert len(run_on(machine, candidate="torch:triu").rows) == 2, "a callable needs no nvcc"


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("place", ["site/nvidia/cu13", "usr/cuda", "usr/cuda-13.1"])
def test_a_toolkit_that_matches_is_preferred(place, named, machine, tmp_path, monkeypatch):
    other, matching = install(tmp_path / "first", "12.4"), install(tmp_path / place, "13.1")
    if named:
        monkeypatch.setenv("CUDA_HOME", str(other))
    is_taken = not named or "nvidia" in place  # Only a wheel stands in for the one that is named.
    assert Toolchain(machine, True).cuda_home == (matching if is_taken else other)


@pytest.mark.parametrize(("release", "builds"), [(None, False), ("12.8", False), ("13.0", True)])
def test_a_migration_builds_cuda_only_with_a_toolkit_that_fits(release, builds, machine, tmp_path):
    if release:
        install(tmp_path / "first", release)
    assert can_run_cuda(machine) == builds
    assert not can_run_cuda(replace(machine, gpus=()))


def test_a_script_that_runs_nvcc_is_not_taken_for_its_toolkit(machine, tmp_path):
    home = install(tmp_path / "usr/cuda", "13.0")
    program(tmp_path / "first/bin/nvcc", f'exec {home}/bin/nvcc "$@"')
    assert Toolchain(machine, True).cuda_home == home


def test_condas_toolkit_is_found_with_its_headers_and_libraries(machine, tmp_path):
    target = f"targets/{platform.machine().replace('aarch64', 'sbsa')}-linux"
    home = install(tmp_path / "first", "13.0", f"{target}/include")
    toolchain = Toolchain(machine, True)
    assert toolchain.nvcc.command == (f"{home}/bin/nvcc",)
    assert f"{home}/{target}/include" in toolchain.system_includes(needs_cuda=True)
    assert f"-L{home}/{target}/lib" in toolchain.link_flags()


@pytest.mark.parametrize(
    ("cxx", "for_host"),
    [
        ("ccache g++", []),
        ("g++ -march=native", ["-Xcompiler=-march=native"]),
        ("ccache g++ -B /x -Wa,-n", ["-Xcompiler=-B", "-Xcompiler=/x", r"-Xcompiler=-Wa\,-n"]),
    ],
)
def test_cxx_may_have_a_launcher_and_flags(cxx, for_host, machine, tmp_path, monkeypatch):
    install(tmp_path / "first", "13.0")
    program(tmp_path / "bin/ccache", 'exec "$@"')
    plain = Toolchain(machine, True).key()
    monkeypatch.setenv("CXX", cxx)
    toolchain = Toolchain(machine, True)
    nvcc, flags = toolchain.compile_command(tmp_path / "a.cu")
    assert flags[-2:] == ["-ccbin", "g++"] and nvcc.words[1:] == for_host
    assert toolchain.cxx.words == shlex.split(cxx) and toolchain.key() != plain


@pytest.mark.parametrize(
    ("release", "gpus", "listed", "expected"),
    [
        ("13.0", "9.0", "", "sm_90"),
        ("13.0", "", "", "sm_80 compute_80"),
        ("13.0", "6.1 8.6", "", "sm_86"),
        ("13.0", "13.0", "", "sm_121 compute_121"),
        ("12.4", "7.0 12.0", "", "sm_90 compute_90 sm_70"),
        ("13.0", "8.6", "Ampere", "sm_80 sm_86 compute_86"),
        ("13.0", "8.6", "Pascal;Turing 9.0a", "sm_75 compute_75 sm_90a"),
        ("13.0", "8.6", "5.2 6.0 7.0 8.0+PTX 8.0", "sm_80 compute_80"),
    ],
)
def test_architectures(release, gpus, listed, expected, machine, tmp_path, monkeypatch):
    install(tmp_path / "first", release)
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", listed)
    visible = tuple(Gpu("", each) for each in gpus.split())
    assert targets(replace(machine, cuda=release, gpus=visible)) == expected


@pytest.mark.parametrize(
    ("listed", "cause"),
    [
        ("Amperes", "Cannot read 'Amperes'"),
        ("6.1", "add 7.5 or newer"),
        ("9.0+PTX", "A10 has compute capability 8.6, which TORCH_CUDA_ARCH_LIST leaves out"),
        ("7.5", "leaves out"),
        ("7.5+PTX", ""),
        ("8.0", ""),
    ],
)
def test_a_list_of_architectures_must_serve_the_gpu(listed, cause, machine, tmp_path, monkeypatch):
    install(tmp_path / "first", "13.0")
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", listed)
    numbers, why_not = usable_gpus(machine)
    assert cause in why_not and numbers == ([] if cause else [0])


def test_an_old_card_beside_a_newer_one_gets_no_work(machine, tmp_path):
    install(tmp_path / "first", "13.0")
    run = run_on(replace(machine, gpus=(PASCAL, AMPERE)))
    assert run.machine.gpus == (AMPERE,) and run.session(run.rows[1]).setup.gpu == 1
    [_, cuda] = run_on(replace(machine, gpus=(VOLTA,))).result.results
    assert cuda.reason == "V100 has compute capability 7.0, and 7.5 or newer is needed"


@pytest.mark.parametrize(
    ("release", "driver", "cause"),
    [("12.0", "535.1", "CUDA 12.1 or newer"), ("12.1", "525.1", "driver 530"), ("12.1", "530", "")],
)
def test_large_kernel_parameters_need_cuda_12_1(release, driver, cause, machine, tmp_path):
    install(tmp_path / "first", release)
    numbers, why_not = usable_gpus(replace(machine, cuda="12.6", gpus=(VOLTA,), driver=driver))
    assert cause in why_not and numbers == ([] if cause else [0])
