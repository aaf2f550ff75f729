"""A precompiled header saves time, and never changes what a source means."""

import ctypes
from pathlib import Path

import pytest

from atenport._base.errors import SetupError
from atenport._ports.libraries import library_of
from atenport._ports.manifest.workspace import Workspace
from atenport._toolchain.builder import build
from atenport._toolchain.machine import Machine
from atenport._toolchain.precompiled import precompilable
from atenport._toolchain.toolchain import Toolchain
from atenport._toolchain.units import Library, Unit
from support import write

HEADER = "torch/extension.h"
INCLUDE = f"#include <{HEADER}>\n"
EXPORT = 'extern "C" __attribute__((visibility("default"))) int answer() { return ANSWER; }\n'


@pytest.mark.parametrize(
    ("start", "own", "is_read_first"),
    [
        (INCLUDE, "", True),
        ("\ufeff/* A\r\nlicence. */\r\n// More.\r\n#\tinclude <torch/torch.h>\r\n", "", True),
        (f"#include <vector>\n#include <ATen/ATen.h>\n{INCLUDE}", "", True),
        ('#include "own.h"\n', f"#pragma once\n{INCLUDE}int f();", True),
        ('#include "own.h"\n', f"#ifndef OWN_H_\n#define OWN_H_\n{INCLUDE}#endif\n", True),
        (f'#include "own.h"\n{INCLUDE}', "at::Tensor f();", False),
        (f"#define NDEBUG\n{INCLUDE}", "", False),
        (f"#ifndef NDEBUG\n#define NDEBUG\n{INCLUDE}#endif\n", "", False),
        (f"#ifdef WITH_TORCH\n{INCLUDE}#endif\n", "", False),
        (f"// A continued comment \\\n{INCLUDE}", "", False),
        (f"#include <complex.h>\n{INCLUDE}", "", False),
        ('#include "own.h"\n', '#include "own.h"\n', False),
    ],
)
def test_only_a_source_that_starts_with_the_header_gets_it(start, own, is_read_first, tmp_path):
    (tmp_path / "own.h").write_text(own)
    (tmp_path / "a.cpp").write_text(f"{start}int x;\n", "utf-8")
    assert precompilable(Unit(tmp_path / "a.cpp", precompiled=HEADER)) == (HEADER,) * is_read_first


def test_every_bundled_front_end_gets_one():
    families = {op.family for op in Workspace().ops.values()}
    units = [
        unit
        for family in families
        for name in family.implementations
        for unit in library_of(family, name, with_cuda=False).units
        if b"common/registration.h" in unit.source.read_bytes()
    ]
    assert len(units) > len(families)
    assert [unit.source for unit in units if not precompilable(unit)] == []


@pytest.fixture
def answer(tmp_path, monkeypatch):
    """Builds a source against a torch of two small headers."""
    monkeypatch.setenv("ATENPORT_CACHE", str(tmp_path / "cache"))
    torch = tmp_path / "torch"
    write(torch / "include" / HEADER, "#pragma once\n#include <pybind11/value.h>\n")
    write(torch / "include/pybind11/value.h", "#ifndef ANSWER\n#define ANSWER 1\n#endif\n")

    class Unlinked(Toolchain):
        def link_flags(self):
            return ["-shared"]

    toolchain = Unlinked(Machine("2.13.0", "", str(torch), True, None, "", 1, ()), False)
    if not toolchain.is_gcc:
        pytest.skip("only GCC is given precompiled headers")

    def answer(start):
        source = write(tmp_path / "own/a.cpp", start + EXPORT)
        unit = Unit(source, (source.parent,), precompiled=HEADER)
        return ctypes.CDLL(str(*build([Library("a", (unit,))], toolchain))).answer()

    return answer


@pytest.mark.compiles
def test_it_is_made_once_and_read(answer, tmp_path):
    assert answer(INCLUDE) == 1
    write(tmp_path / "torch/include/pybind11/value.h", "#error Parsed again.\n")
    assert answer(f"// Edited.\n{INCLUDE}") == 1
    assert len(list(Path(tmp_path).rglob("*.gch"))) == 1


@pytest.mark.compiles
def test_it_changes_no_meaning_and_hides_no_missing_include(answer, tmp_path):
    assert answer(INCLUDE) == 1
    assert answer(f"#ifndef ANSWER\n#define ANSWER 2\n#endif\n{INCLUDE}") == 2
    with pytest.raises(SetupError, match="ANSWER"):
        answer(f"int early = ANSWER;\n{INCLUDE}")
    write(tmp_path / "own/pybind11/value.h", "#define ANSWER 3\n")
    assert answer(INCLUDE) == 3
