"""Turns a recipe into a library for the builder."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from atenport._base.errors import SetupError, UsageError
from atenport._migration.extension import layer
from atenport._migration.extension.build_copy import NATIVE_SUFFIXES, files_in
from atenport._migration.extension.flags import compile_flags, link_flags
from atenport._migration.extension.kernels import Kernel, kernel_for
from atenport._migration.extension.model import Prototype
from atenport._migration.extension.prototypes import read_prototypes, thunks
from atenport._migration.extension.recipe import Recipe
from atenport._migration.extension.toolchain import ExtensionToolchain
from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.program import Program
from atenport._migration.scan.cpp.removed import mark_foreign_macros
from atenport._migration.scan.cpp.tokens import code_of
from atenport._migration.scan.era import FFI_ERA, Era, era_of
from atenport._migration.scan.ffi.dialect import has_c_linkage, is_cpp
from atenport._migration.scan.source import ParseError
from atenport._toolchain.units import Library, Unit

_NO_HALF = ("HALF_OPERATORS", "HALF_CONVERSIONS", "BFLOAT16_CONVERSIONS", "HALF2_OPERATORS")
_DIRECTIVE = r"^(?:\xef\xbb\xbf)?(?:[ \t]|/\*[^*\n]*\*/)*#[ \t]*"  # Sources are read as Latin-1.
_USES_TORCH = re.compile(r'#\s*include\s*["<](torch/|ATen/|c10/|TH)')
_USES_ATEN = re.compile(r'#\s*include\s*["<](torch|ATen|pybind11)/')
_USES_PYBIND = re.compile(_DIRECTIVE + r'include\s*["<]torch/(extension|torch)\.h[">]', re.M)
_TOOLKIT_LIBRARY = re.compile(r"/.*/cuda[-\d.]*/lib(64)?/[^/]+")
_SYSTEM_FOLDER = re.compile(r"/usr(/local)?/include|.*/(cuda[-\d.]*|torch(/lib)?)/include(/.*)?")


class Plan:
    def __init__(
        self,
        recipe: Recipe,
        kernels: list[Kernel],
        toolchain: ExtensionToolchain,
        root: Path,
        compat: bool,
    ) -> None:
        self.recipe, self.toolchain, self.root, self.compat = recipe, toolchain, root, compat
        self.copy = toolchain.copy
        self.scratch = self.copy / ".atenport"
        self.files: set[Path] = set()  # The tree's sources and headers that are compiled.
        self.outdated: list[str] = []
        self.uses_torch = recipe.kind in ("ffi", "jit")
        self.sources = [self.existing(source) for source in recipe.sources]
        self.headers = [self.existing(header) for header in recipe.headers]
        self.prototypes = self.read_headers()
        self.link_flags: list[str] = []
        self.c_is_cpp, links_as_c = _language_of_c(self)
        units = [self.recipe_unit(source) for source in dict.fromkeys(self.sources)]
        units += self.linked_units(kernels)
        if recipe.kind == "ffi":
            units.append(self.recipe_unit(self.write_thunks(links_as_c)))
        else:
            toolchain.require_python_headers()
            self.link_flags += [f"-L{toolchain.machine.torch_folder}/lib", "-ltorch_python"]
        if compat:
            units += layer.runtime_units(recipe.kind == "ffi", recipe.needs_cuda)
        name = re.sub(r"\W", "_", recipe.name)
        self.library = Library(name, tuple(dict.fromkeys(units)), tuple(self.link_flags))

    @property
    def era(self) -> Era | None:
        """Before its files are patched."""
        if self.recipe.kind == "ffi":
            return FFI_ERA
        program = _program_of(sorted(self.files))
        mark_foreign_macros(program)
        return era_of(program)

    def find(self, path: str, folder: Path | None = None) -> Path:
        """Some scripts were meant to be run from a folder above their own."""
        folder = folder or Path(self.recipe.folder)
        starts = [folder, *(above for above in folder.parents if above.is_relative_to(self.copy))]
        options = [Path(os.path.normpath(start / path)) for start in starts]
        found = next((option for option in options if option.exists()), options[0])
        if found.is_relative_to(self.root) and not found.is_relative_to(self.copy):
            return self.copy / found.relative_to(self.root)
        return found

    def existing(self, path: str) -> Path:
        file = self.find(path)
        if not file.is_relative_to(self.copy):
            problem = "is outside the tree. Give a folder that holds both"
        elif not file.is_file():
            problem = "does not exist"
        else:
            return file
        raise UsageError(f"{self.recipe.script} builds {path}, which {problem}.")

    def read_headers(self) -> tuple[Prototype, ...]:
        found = (prototype for header in self.headers for prototype in read_prototypes(header))
        return tuple({prototype.name: prototype for prototype in found}.values())

    def write_thunks(self, links_as_c: bool) -> Path:
        file = self.scratch / hashlib.sha256(self.recipe.location.encode()).hexdigest() / "thunks.c"
        file.parent.mkdir(parents=True, exist_ok=True)
        headers = [os.path.relpath(header, file.parent) for header in self.headers]
        file.write_text(thunks(headers, self.prototypes, self.recipe.needs_cuda, links_as_c))
        return file

    def recipe_unit(self, source: Path) -> Unit:
        recipe = self.recipe
        # torch gives every file to the C++ compiler. Old setup.py builds kept plain C as C.
        if source.suffix == ".c":
            uses_aten = recipe.kind != "ffi" and _USES_ATEN.search(source.read_text("latin-1"))
            if recipe.kind == "jit" or self.c_is_cpp or uses_aten:
                source = _with_suffix(source, ".cpp")
        flags = [f"-DTORCH_EXTENSION_NAME={recipe.name.rpartition('.')[2]}"]
        if source.suffix == ".cu":
            flags += [*(f"-D__CUDA_NO_{name}__" for name in _NO_HALF), *recipe.nvcc_flags]
        else:  # NDEBUG comes from Python's own flags, which cpp_extension.load does not use.
            flags += [*(["-UNDEBUG"] if recipe.kind == "jit" else []), *recipe.host_flags]
        return self.unit(source, flags, Path(recipe.folder))

    def linked_units(self, kernels: list[Kernel]) -> list[Unit]:
        """Compiles afresh whatever the recipe links that came from a source in the tree."""
        wanted: list[Kernel] = []
        by_name = {kernel.output.stem: kernel for kernel in kernels}
        for flag in (*self.recipe.objects, *link_flags(self.recipe.link_flags)):
            if flag.startswith("-l") and f"lib{flag[2:]}" in by_name:
                wanted.append(by_name[f"lib{flag[2:]}"])
            elif flag.startswith("-L"):
                self.link_flags.append(f"-L{self.in_tree(self.find(flag[2:]))}")
            elif flag.startswith("-") or not flag.endswith((".o", ".a", ".so")):
                self.link_flags.append(flag)
            elif _TOOLKIT_LIBRARY.fullmatch(flag):
                continue  # A second copy of the CUDA runtime would not share torch's state.
            elif kernel := kernel_for(self.find(flag), kernels, self.copy):
                wanted.append(kernel)
            else:
                self.link_flags += self.prebuilt(self.in_tree(self.find(flag)))
        if not self.toolchain.with_cuda:  # Many scripts link their kernels even with no GPU.
            return []
        sources = {source: kernel for kernel in wanted for source in kernel.sources}
        self.sources += sources
        return [
            self.unit(_with_suffix(s, ".cu"), list(k.flags), k.folder) for s, k in sources.items()
        ]

    def in_tree(self, path: Path) -> Path:
        """Binaries are not copied."""
        return self.root / path.relative_to(self.copy) if path.is_relative_to(self.copy) else path

    def prebuilt(self, file: Path) -> list[str]:
        if not file.is_file():
            raise UsageError(
                f"{self.recipe.script} links {file}, which does not exist. No nvcc command in a "
                "shell script makes it, and no .cu file has its name. Build it first."
            )
        # The build id puts the file's content into the library's key.
        return [str(file), f"-Wl,--build-id=0x{hashlib.sha1(file.read_bytes()).hexdigest()}"]

    def unit(self, source: Path, given: list[str], folder: Path) -> Unit:
        flags = compile_flags(given, self.compat)
        self.outdated += flags.outdated
        found = (self.find(path, folder) for path in flags.includes)
        includes = tuple(
            path
            for path in dict.fromkeys(found)
            if path.is_relative_to(self.copy) or not _SYSTEM_FOLDER.fullmatch(str(path))
        )
        text = self.text_with_headers(source, includes)
        self.uses_torch |= bool(_USES_TORCH.search(text))
        kept = flags.kept
        self.pin_forced_headers(kept, (folder, *includes))
        only_macros = all(flag.startswith("-D") for flag in kept)
        precompile = (
            source.suffix not in (".c", ".cu")
            and only_macros
            and self.toolchain.can_precompile
            and _USES_PYBIND.search(text)
        )
        if self.compat:
            includes += layer.include_folders(self.scratch / "include")
            if self.recipe.kind == "ffi":
                takes_half = any("Half" in kind for each in self.prototypes for kind in each.types)
                kept += ["-DATENPORT_FFI", *["-DATENPORT_FFI_HALF"] * takes_half]
            if source.suffix != ".c":
                code = code_of(text)
                if layer.casts_aten_to_th(code):
                    raise SetupError(
                        f"{source} casts an at::Tensor to a TH tensor, which the compatibility "
                        "layer cannot support. Replace those TH calls with at::Tensor's own first."
                    )
                prelude = layer.forced_headers(text, code, self.recipe.needs_cuda)
                kept += [w for h in prelude for w in ("-include", f"{h.parent.name}/{h.name}")]
        header = "torch/extension.h" if precompile else ""
        return Unit(source, includes, tuple(kept), header)

    def pin_forced_headers(self, flags: list[str], folders: tuple[Path, ...]) -> None:
        """Points each -include at the tree's own file. The compiler would look elsewhere first."""
        for index in (i + 1 for i, flag in enumerate(flags[:-1]) if flag == "-include"):
            options = (self.find(flags[index], folder) for folder in folders)
            if header := next((option for option in options if option.is_file()), None):
                flags[index] = str(header)

    def text_with_headers(self, source: Path, includes: tuple[Path, ...]) -> str:
        inside = tuple(folder for folder in includes if folder.is_relative_to(self.copy))
        found = Unit(source.resolve(), inside).files()
        texts = {file: text for file, text in found.items() if file.is_relative_to(self.copy)}
        self.files.update(texts)
        return b"\n".join(texts.values()).decode("latin-1")


def _program_of(paths: list[Path]) -> Program:
    files = []
    for path in paths:
        with suppress(ParseError):
            files.append(CppFile(str(path), path.read_bytes(), ()))
    return Program(files, [], {})


def _language_of_c(plan: Plan) -> tuple[bool, bool]:
    """Whether its .c files were built with CC=g++, and whether they still have C's linkage."""
    names = [str(source) for source in plan.sources if source.suffix == ".c"]
    program = _program_of(files_in(plan.copy, *NATIVE_SUFFIXES) if names else [])
    sources = [program.by_path[name] for name in names if name in program.by_path]
    if not any(is_cpp(program, source) for source in sources):
        return False, True
    declared = {prototype.name for prototype in plan.prototypes}
    defined = ((file, each) for file in sources for each in file.functions if each.name in declared)
    return True, any(has_c_linkage(file, function.at) for file, function in defined)


def _with_suffix(source: Path, suffix: str) -> Path:
    """The builder chooses the language by suffix, where old builds did not always."""
    if source.suffix == suffix:
        return source
    wrapper = source.with_name(f".{source.name}{suffix}")
    wrapper.write_text(f'#include "{source.name}"\n')
    return wrapper
