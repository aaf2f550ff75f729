"""Builds every extension in a tree, through a scratch copy. The tree itself is only read."""

import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec

from atenport._base.errors import AtenportError, SetupError, UsageError
from atenport._migration.extension.build_copy import NATIVE_SUFFIXES, copy_tree, files_in
from atenport._migration.extension.kernels import Kernel, kernels_in, kernels_in_scripts
from atenport._migration.extension.model import Build, Module, Unbuilt
from atenport._migration.extension.patches import patch_files
from atenport._migration.extension.plan import Plan
from atenport._migration.extension.recipe import Recipe, Survey
from atenport._migration.extension.scripts import find_scripts
from atenport._migration.extension.survey import Request, survey
from atenport._migration.extension.toolchain import ExtensionToolchain
from atenport._migration.scan.engine import old_defaults
from atenport._migration.scan.tree import read_tree
from atenport._toolchain import builder
from atenport._toolchain.units import Library, Unit

# Changes how a library is compiled, as to count the lines that run.
Adapt = Callable[[Library, ExtensionToolchain], Library]
# The labels of extensions to leave out, or "failing" for whichever do not build while another does.
SetAside = Collection[str] | Literal["failing"]
_CUDA_CODE = re.compile(rb"THCuda|THCState|cudaStream_t|(?:at|c10)::cuda::")
_STORAGE_FILL = re.compile(rb"Storage_\(?fill\b")
_BARE_INIT = re.compile(rb"PyObject\s*\*\s*(\w+\(\s*)?PyInit_")


def build_tree(
    root: Path,
    *,
    compat: bool = True,
    cuda: bool | None = None,
    only: Sequence[str] = (),
    progress: builder.Progress | None = None,
    adapt: Adapt | None = None,
    set_aside: SetAside = (),
) -> Build:
    """With `compat` off, it is plain torch. With `cuda` None, CUDA is built if a GPU is visible."""
    root = root.expanduser().resolve()
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder.")
    with _copy_of(root) as copy:
        scripts = [(str(script), kind) for script, kind in find_scripts(copy)]
        if not scripts:
            raise UsageError(
                f"{root} builds no extension: no Python file in it gives ext_modules to setup(), "
                "or calls torch.utils.ffi.create_extension or torch.utils.cpp_extension.load, "
                "and no CMakeLists.txt looks for Torch."
            )
        kernels = kernels_in_scripts(copy)
        _leave_empty_objects(kernels, copy)
        found = survey(Request(str(copy), scripts, compat, cuda))
        for folder, command in found.commands:
            kernels += kernels_in(os.fsencode(command), Path(folder), copy)
        build = _build(root, copy, found, kernels, compat, only, progress, adapt, set_aside)
        # A call of load() that no script reached is built when it is made.
        if not build.modules and (found.recipes or all(kind != "jit" for _, kind in scripts)):
            reasons = "".join(f"\n  {each.name}: {each.reason}" for each in build.skipped)
            raise SetupError(
                f"No extension of {root} can be built:{reasons or ' none is declared.'}"
            )
        return build


def build_recipe(found: Survey, root: Path, compat: bool) -> Build:
    """Builds a recipe that was met while the tree's code ran, so its paths are the tree's own."""
    with _copy_of(root) as copy:
        [recipe] = found.recipes
        moved = {"folder": str(copy), "script": str(copy), "location": str(copy / recipe.name)}
        found = msgspec.structs.replace(found, recipes=[msgspec.structs.replace(recipe, **moved)])
        return _build(root, copy, found, [], compat, (), None)


@contextmanager
def _copy_of(root: Path) -> Iterator[Path]:
    # A hidden folder is not copied, should the temporary one be inside the tree.
    with tempfile.TemporaryDirectory(prefix=".atenport-") as scratch:
        copy = Path(scratch).resolve() / (root.name or "root")
        copy_tree(root, copy)
        try:
            yield copy
        except AtenportError as error:  # No patch moves a line, so the numbers hold for the tree.
            raise type(error)(str(error).replace(str(copy), str(root))) from None


def _leave_empty_objects(kernels: list[Kernel], copy: Path) -> None:
    """A script may glob for the objects that make.sh would have made by now."""
    for output in (kernel.output for kernel in kernels):
        if output.is_relative_to(copy) and not output.exists():
            output.parent.mkdir(parents=True, exist_ok=True)
            output.touch()


def _build(
    root: Path,
    copy: Path,
    found: Survey,
    kernels: list[Kernel],
    compat: bool,
    only: Sequence[str],
    progress: builder.Progress | None,
    adapt: Adapt | None = None,
    set_aside: SetAside = (),
) -> Build:
    def relative(path: str | Path) -> str:
        return os.path.relpath(path, copy)

    recipes = _distinct(found.recipes)
    labels = _labels(recipes, copy)
    names = {r: {r.name, labels[r], ".".join(_parts(r.name.replace(".", "/")))} for r in recipes}
    if unknown := set(only).difference(*names.values()):
        known = ", ".join(sorted({recipe.name for recipe in recipes}))
        raise UsageError(f"{root} has no extension {min(unknown)!r}. It has: {known}.")

    toolchain = ExtensionToolchain(found.machine, found.cuda, copy)
    skipped = [Unbuilt(f.name, f.reason.replace(str(copy), str(root))) for f in found.failures]
    plans: list[Plan] = []
    errors: dict[str, AtenportError] = {}
    for recipe in recipes:
        if only and names[recipe].isdisjoint(only):
            continue
        if set_aside != "failing" and labels[recipe] in set_aside:
            continue
        if recipe.needs_cuda and not found.cuda:
            skipped.append(
                Unbuilt(recipe.name, "it needs CUDA, and this build is for the CPU alone")
            )
        elif not all(source.endswith(NATIVE_SUFFIXES) for source in recipe.sources):
            skipped.append(Unbuilt(recipe.name, "it has sources other than C, C++ and CUDA"))
        else:
            with _noting(errors if set_aside == "failing" else None, labels[recipe]):
                if (plan := Plan(recipe, kernels, toolchain, root, compat)).uses_torch:
                    plans.append(plan)
                else:
                    skipped.append(Unbuilt(recipe.name, "it does not use torch"))

    eras = [plan.era for plan in plans] if compat else []
    is_old = any(era and era.truncates_division for era in eras)
    spelt_out = old_defaults(read_tree(copy)) if is_old else {}
    compiled = {file for plan in plans for file in plan.files}
    patch = patch_files(compiled, copy, spelt_out) if compat else ""
    wanted = [_with_init_exported(plan.library) for plan in plans]
    wanted = [adapt(library, toolchain) if adapt else library for library in wanted]
    try:
        libraries = dict(zip(plans, builder.build(wanted, toolchain, progress), strict=True))
    except SetupError:
        if set_aside != "failing" or len(plans) == 1:
            raise
        libraries = {}
        for plan, library in zip(plans, wanted, strict=True):
            with _noting(errors, labels[plan.recipe]):
                [libraries[plan]] = builder.build([library], toolchain, progress)
    if errors and not libraries:
        raise next(iter(errors.values()))
    for label, error in errors.items():
        skipped.append(Unbuilt(label, str(error).replace(str(copy), str(root)), failed=True))
    modules = [
        Module(
            name=plan.recipe.name,
            label=labels[plan.recipe],
            location=relative(plan.recipe.location),
            kind=plan.recipe.kind,
            script=relative(plan.recipe.script),
            sources=tuple(map(relative, plan.sources)),
            library=str(library),
            with_cuda=plan.recipe.needs_cuda,
            prototypes=plan.prototypes,
            is_python_module=plan.recipe.is_python_module,
        )
        for plan, library in libraries.items()
    ]
    left_out = [r for r in recipes if labels[r] in errors or (only and names[r].isdisjoint(only))]
    cuda_sources = tuple(map(relative, _cuda_sources(copy, plans, found.cuda)))
    folders = [copy, *(folder for recipe in recipes for folder in _import_folders(recipe))]
    return Build(
        root=str(root),
        compat=compat,
        cuda=found.cuda,
        torch=found.machine.torch,
        modules=tuple(modules),
        skipped=tuple(skipped),
        patch=patch,
        notes=tuple(_notes(plans, () if found.cuda else cuda_sources)),
        import_folders=tuple(dict.fromkeys(map(relative, folders))),
        generated={
            relative(file): file.read_text(errors="replace")
            for file in files_in(copy, ".py")
            if not (root / relative(file)).exists()
        },
        truncates_division=is_old,
        patched_python={p: (c.before, c.after) for p, c in spelt_out.items() if p.endswith(".py")},
        cuda_sources=cuda_sources,
        apart=tuple(map(relative, _folders_of_only(left_out, recipes, libraries, copy))),
        has_gpu=bool(found.machine.gpus),
        fills_storages=any(_STORAGE_FILL.search(f.read_bytes()) for p in plans for f in p.files),
    )


@contextmanager
def _noting(errors: dict[str, AtenportError] | None, label: str) -> Iterator[None]:
    try:
        yield
    except AtenportError as error:
        if errors is None:
            raise
        errors[label] = error


def _folders_of_only(
    left_out: list[Recipe], recipes: list[Recipe], built: Iterable[Plan], copy: Path
) -> list[Path]:
    """Those of their scripts' folders that no other extension has a file in."""
    others = [recipe for recipe in recipes if recipe not in left_out]
    needed = {copy, *(file for plan in built for file in plan.files)}
    needed |= {Path(path) for recipe in others for path in (recipe.script, recipe.location)}
    folders = {Path(recipe.script).parent for recipe in left_out}
    return sorted(f for f in folders if not any(path.is_relative_to(f) for path in needed))


def _cuda_sources(copy: Path, plans: list[Plan], with_cuda: bool) -> Iterator[Path]:
    """Host code for CUDA counts too, unless it is a part of the build for the CPU."""
    compiled = set() if with_cuda else {file for plan in plans for file in plan.files}
    for file in files_in(copy, ".cu", ".c", ".cc", ".cpp", ".cxx"):
        is_own = not file.name.startswith(".") and file not in compiled
        if is_own and (file.suffix == ".cu" or _CUDA_CODE.search(file.read_bytes())):
            yield file


def _with_init_exported(library: Library) -> Library:
    """setuptools hides no symbol, so a module may spell out its init function with no attribute."""

    def exported(unit: Unit) -> Unit:
        if not any(map(_BARE_INIT.search, unit.files().values())):
            return unit
        flag = f"{'-Xcompiler=' * (unit.source.suffix == '.cu')}-fvisibility=default"
        return replace(unit, defines=(*unit.defines, flag), precompiled="")

    return replace(library, units=tuple(map(exported, library.units)))


def _notes(plans: list[Plan], names: Sequence[str]) -> Iterator[str]:
    """`names` are of the CUDA sources that are left out."""
    for plan in plans:
        if dropped := ", ".join(dict.fromkeys(plan.outdated)):
            yield f"{plan.recipe.name} is built without {dropped}"
    if names:
        listed = ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")
        yield f"This build is for the CPU alone, and leaves out {listed}"


def _parts(location: str) -> tuple[str, ...]:
    """An ffi extension `x` is rewritten as `x._x`, behind a package. It is still the same one."""
    parts = Path(location).parts
    return parts[:-1] if len(parts) > 1 and parts[-1] == f"_{parts[-2]}" else parts


def _distinct(recipes: list[Recipe]) -> list[Recipe]:
    """setup.py counts over an ffi script that it replaced, and over a load() of its own sources."""

    def sources(recipe: Recipe) -> frozenset[str]:
        return frozenset(os.path.normpath(Path(recipe.folder, path)) for path in recipe.sources)

    by_setup = {sources(recipe) for recipe in recipes if recipe.kind == "setup"}
    distinct: dict[object, Recipe] = {}
    for recipe in sorted(recipes, key=lambda recipe: recipe.kind == "setup"):
        if recipe.kind != "jit":
            distinct[_parts(recipe.location)] = recipe
        elif sources(recipe) not in by_setup:
            distinct[recipe.name, sources(recipe)] = recipe
    return list(distinct.values())


def _labels(recipes: list[Recipe], copy: Path) -> dict[Recipe, str]:
    paths = {recipe: _parts(os.path.relpath(recipe.location, copy)) for recipe in recipes}
    labels = {}
    for recipe, path in paths.items():
        others = [other for each, other in paths.items() if each is not recipe]
        unique = (n for n in range(1, len(path)) if all(o[-n:] != path[-n:] for o in others))
        labels[recipe] = ".".join(path[-next(unique, len(path)) :])
    return labels


def _import_folders(recipe: Recipe) -> list[Path]:
    """The folder that the extension's name starts from, and the one above all its packages."""
    location, parts = Path(recipe.location), tuple(recipe.name.split("."))
    named_from = location.parents[len(parts) - 1]
    top = start = named_from if location.parts[-len(parts) :] == parts else Path(recipe.folder)
    while (top / "__init__.py").exists():
        top = top.parent
    return [top, start]
