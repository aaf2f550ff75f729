"""The cache builds each thing once, survives kills and races, and explains what went wrong."""

import ctypes
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import msgspec
import psutil
import pytest
from msgspec.structs import replace

from atenport._base.errors import SetupError
from atenport._base.pruning import size_of
from atenport._toolchain.builder import build, building
from atenport._toolchain.machine import probe
from atenport._toolchain.toolchain import Toolchain
from atenport._toolchain.units import Library, Unit
from support import GALLERY, cli, finish, start_python, wait_until, write

pytestmark = pytest.mark.compiles

SOURCE = """
    #include "outer.h"
    extern "C" __attribute__((visibility("default"))) int answer() { return ANSWER; }
"""
# While the file `hold` exists, a compilation waits with half of its output written.
COMPILER = """
    #!/bin/sh
    case " $* " in *" -c "*)
      for output; do :; done
      echo half > "$output"
      echo "$$" >> {folder}/compilations
      while [ -e {folder}/hold ]; do sleep 0.05; done
    esac
    exec {compiler} "$@"
"""
BUILD = """
import sys, msgspec
from pathlib import Path
from atenport._toolchain.builder import build
from atenport._toolchain.machine import Machine
from atenport._toolchain.units import Library, Unit
from atenport._toolchain.toolchain import Toolchain

toolchain = Toolchain(msgspec.json.decode(sys.argv[2], type=Machine), with_cuda=False)
library = Library("answer", (Unit(Path(sys.argv[1])),))
print(*build([library], toolchain, lambda *_: Path(sys.argv[3]).touch()))
"""


@pytest.fixture(scope="module")
def machine():
    return probe()


def executable(path, text):
    write(path, text).chmod(0o755)
    return path


@pytest.fixture
def project(machine, tmp_path, monkeypatch):
    real = shlex.join(Toolchain(machine, False).cxx.command)
    text = COMPILER.format(folder=shlex.quote(str(tmp_path)), compiler=real)
    monkeypatch.setenv("CXX", str(executable(tmp_path / "compiler", text)))
    monkeypatch.setenv("ATENPORT_CACHE", str(tmp_path / "the cache"))
    source = write(tmp_path / "the sources/answer.cpp", SOURCE)
    write(source.with_name("outer.h"), '#include "inner.h"\n')
    log, hold = write(tmp_path / "compilations", ""), tmp_path / "hold"

    def answer(source=source, machine=machine, **settings):
        [path] = build([Library("answer", (Unit(source, **settings),))], Toolchain(machine, False))
        return ctypes.CDLL(str(path)).answer()

    def start(mark):
        return start_python("-c", BUILD, source, msgspec.json.encode(machine).decode(), mark)

    yield SimpleNamespace(
        source=source,
        header=write(source.with_name("inner.h"), "#define ANSWER 42\n"),
        hold=hold,
        answer=answer,
        start=start,
        compilations=lambda: [int(pid) for pid in log.read_text().split()],
    )
    hold.unlink(missing_ok=True)


def test_a_second_build_compiles_nothing_wherever_the_sources_lie(project, tmp_path):
    moved = shutil.copytree(project.source.parent, tmp_path / "moved")
    assert project.answer() == project.answer() == project.answer(moved / "answer.cpp") == 42
    assert len(project.compilations()) == 1


def test_a_library_is_ready_while_later_ones_compile(project, machine):
    project.answer()
    later = write(project.source.with_name("later.cpp"), "#error late\n")
    libraries = [Library("answer", (Unit(source),)) for source in (project.source, later)]
    project.hold.touch()
    with building(libraries, Toolchain(machine, False)) as (first, second):
        assert ctypes.CDLL(str(first.result(60))).answer() == 42 and not second.done()
        project.hold.unlink()
        with pytest.raises(SetupError, match="later.cpp does not compile"):
            second.result(60)


def test_leaving_a_build_ends_its_compilers(project, machine):
    project.hold.touch()
    with building([Library("answer", (Unit(project.source),))], Toolchain(machine, False)):
        wait_until(project.compilations, "the compiler runs")
    assert not any(map(psutil.pid_exists, project.compilations()))


def test_an_edit_to_a_header_of_a_header_rebuilds(project):
    assert project.answer() == 42
    project.header.write_text("#define ANSWER 43\n")
    assert project.answer() == 43


def test_a_header_that_only_the_preprocessor_can_name_is_followed(project):
    write(project.source.with_name("outer.h"), "#define TEXT(x) #x\n#include TEXT(inner.h)\n")
    assert project.answer() == 42
    project.header.write_text("#define ANSWER 43\n")
    assert project.answer() == 43


def test_a_header_that_is_not_compiled_rebuilds_nothing(project):
    unused = write(project.source.with_name("unused.h"), "")
    project.header.write_text('#define ANSWER 42\n#ifdef NEVER\n#include "unused.h"\n#endif\n')
    project.answer()
    unused.write_text("int unused;")
    assert project.answer() == 42 and len(project.compilations()) == 1


@pytest.mark.parametrize(
    ("included", "shadow"),
    [
        ("<far/answer.h>", "first/far/answer.h"),
        ("<far/outer.h>", "last #$/far/answer.h"),
        ("<limits.h>", "first/limits.h"),
        ("<sys/types.h>", "last #$/sys/types.h"),
        ("<c10/macros/Export.h>", "first/c10/macros/Export.h"),
    ],
)
def test_a_new_header_that_shadows_another_rebuilds(included, shadow, project, tmp_path):
    write(tmp_path / "last #$/far/outer.h", '#include "answer.h"\n')
    write(tmp_path / "last #$/answer.h", "")
    write(tmp_path / "system/far/answer.h", "")
    includes = tuple(tmp_path / name for name in ("first", "last #$", "system"))
    project.header.write_text(f"#include {included}\n#ifndef ANSWER\n#define ANSWER 42\n#endif\n")
    assert project.answer(includes=includes) == 42
    write(tmp_path / shadow, "#define ANSWER 43\n")
    assert project.answer(includes=includes) == 43


def test_an_equal_copy_of_a_header_and_an_undone_edit_compile_nothing(project, tmp_path):
    copy = shutil.copytree(project.source.parent, tmp_path / "copy")
    assert project.answer() == project.answer(includes=(copy,)) == 42
    for number in (43, 42):
        project.header.write_text(f"#define ANSWER {number}\n")
        assert project.answer() == number
    assert len(project.compilations()) == 2


def test_an_empty_include_folder_does_not_matter_to_headers_of_one_name(project, tmp_path):
    write(project.source.parent / "generic/inner.h", "#define ANSWER 42\n")
    project.header.write_text('#include "generic/inner.h"\n')
    assert project.answer() == project.answer(includes=(tmp_path / "absent",)) == 42
    assert len(project.compilations()) == 1


def test_a_header_beyond_the_include_folders_is_followed(project, tmp_path, monkeypatch):
    monkeypatch.setenv("CPATH", str(tmp_path / "elsewhere"))
    project.header.write_text("#include <far.h>\n")
    for number in (42, 43):
        write(tmp_path / "elsewhere/far.h", f"#define ANSWER {number}\n")
        assert project.answer() == number


@pytest.mark.parametrize("change", [{"torch": "9.9.0"}, {"torch_commit": "0"}, {"cuda": "99.0"}])
def test_another_torch_rebuilds(change, project, machine):
    assert project.answer() == project.answer(machine=replace(machine, **change)) == 42
    assert len(project.compilations()) == 2


def test_a_killed_build_leaves_nothing_in_the_way(project, tmp_path):
    project.hold.touch()
    victim = project.start(tmp_path / "started")
    wait_until(project.compilations, "the compiler has written half of its output")
    victim.kill()
    psutil.Process(project.compilations()[0]).kill()
    finish(victim)
    project.hold.unlink()
    assert project.answer() == 42


def test_two_builds_at_once_compile_once(project, tmp_path):
    project.hold.touch()
    marks = [tmp_path / "first", tmp_path / "second"]
    builds = [project.start(mark) for mark in marks]
    wait_until(lambda: all(mark.exists() for mark in marks), "both have found the cache empty")
    project.hold.unlink()
    first, second = (finish(each, status=0).stdout for each in builds)
    assert first == second and project.answer() == 42
    assert len(project.compilations()) == 1


def test_an_edit_during_a_build_is_not_cached_as_the_old_source(project, tmp_path):
    project.hold.touch()
    running = project.start(tmp_path / "started")
    wait_until(project.compilations, "the compiler has started")
    project.header.write_text("#define ANSWER 43\n")
    project.hold.unlink()
    assert "A source changed" in finish(running, status=1).stdout
    project.header.write_text("#define ANSWER 42\n")
    assert project.answer() == 42


def test_the_cache_loses_what_was_used_least_recently_and_is_not_in_use(
    project, tmp_path, monkeypatch
):
    def built(name):
        """By a process that has ended."""
        project.source.write_text(f'extern "C" int {name}() {{ return 1; }}')
        return Path(finish(project.start(tmp_path / "started"), status=0).stdout.strip())

    first, second = built("first"), built("second")
    assert built("first") == first
    own = write(first.with_name("mine.txt"), "")
    monkeypatch.setenv("ATENPORT_CACHE_SIZE", f"{size_of([first.parent]) * 1.1 / 1024}K")
    third = built("third")
    assert first.exists() and third.exists() and not second.exists()

    monkeypatch.setenv("ATENPORT_CACHE_SIZE", "1K")
    write(project.source, SOURCE)
    assert project.answer() == 42  # This process lives on.
    [loaded] = first.parent.glob("*.so")
    assert {built("fourth"), loaded} == set(first.parent.glob("*.so")) and own.exists()
    assert len(list(first.parent.glob("*.lease"))) == 2
    assert built("second").exists()


def test_a_failed_build_is_not_cached(project):
    project.header.write_text("#define ANSWER unknown\n")
    for _ in range(2):
        with pytest.raises(SetupError, match=r"answer\.cpp does not compile:\n.*error.*unknown"):
            project.answer()
    assert len(project.compilations()) == 2


@pytest.mark.parametrize(
    ("release", "message"),
    [("11.8", "Wrong CUDA version: .* CUDA 13.0, .* release 11.8"), (None, "No CUDA compiler")],
)
def test_a_wrong_cuda_toolkit_gets_the_cause_and_the_fix(
    release, message, machine, tmp_path, monkeypatch
):
    if release:
        executable(tmp_path / "bin/nvcc", f"#!/bin/sh\necho Cuda tools, release {release}\n")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    library = Library("kernel", (Unit(write(tmp_path / "kernel.cu", "")),))
    with pytest.raises(SetupError, match=f"{message}.*set CUDA_HOME") as caught:
        build([library], Toolchain(replace(machine, cuda="13.0"), with_cuda=True))
    assert caught.value.exit_status == 3


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("CXX", "no-such-compiler", "No C++ compiler: cannot run 'no-such-compiler'. Install"),
        ("CXX", "'unclosed", "No C++ compiler"),
        ("MAX_JOBS", "many", "MAX_JOBS must be a positive whole number"),
        ("ATENPORT_CACHE_SIZE", "lots", "must be a size such as 500M"),
        ("ATENPORT_CACHE", __file__, "Set ATENPORT_CACHE to another folder"),
    ],
    ids=["no compiler", "bad quoting", "bad jobs", "bad size", "bad cache"],
)
def test_a_bad_setting_gets_one_line_and_status_3(variable, value, message):
    output = cli("parity", "--op", "triu", "--device", "cpu", env={variable: value}, status=3)
    runner, error = output.splitlines()
    assert runner.startswith("Runner: local") and message in error


def test_a_compile_error_gets_a_short_message_and_status_3(tmp_path):
    family = shutil.copytree(GALLERY / "ported/broken", tmp_path / "ported/broken")
    write(family / "broken.cpp", "".join(f"int f{n}() {{ return typo; }}\n" for n in range(50)))
    output = cli("parity", "--workspace", tmp_path, "--device", "cpu", status=3)
    message = output[output.index("error: ") :]
    assert "broken.cpp:1:" in message and "typo" in message and "The whole output is in" in message
    assert len(message.splitlines()) < 15
