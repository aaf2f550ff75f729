"""Follows imports from a name to the class that it stands for, without running anything."""

import ast
import posixpath
from collections import defaultdict

from atenport._migration.scan.cpp.program import nearest
from atenport._migration.scan.python.file import PythonFile

_MAX_REEXPORTS = 8


class Modules:
    def __init__(self, files: list[PythonFile]) -> None:
        self._by_path = {_module_path(file): file for file in files}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in self._by_path:
            self._by_name[posixpath.basename(path)].append(path)
        self._classes: dict[PythonFile, dict[str, list[ast.ClassDef]]] = {}

    def find_class(self, file: PythonFile, node: ast.expr) -> ast.ClassDef | None:
        if isinstance(node, ast.Name) and (own := self._classes_named(file, node.id)):
            earlier = [each for each in own if each.lineno <= node.lineno]
            return max(earlier, key=lambda each: each.lineno) if earlier else own[0]
        return self._follow(file, file.full_name(node), _MAX_REEXPORTS)

    def _classes_named(self, file: PythonFile, name: str) -> list[ast.ClassDef]:
        if file not in self._classes:
            self._classes[file] = defaultdict(list)
            for each in file.nodes(ast.ClassDef):
                self._classes[file][each.name].append(each)
        return self._classes[file].get(name, [])

    def _follow(self, file: PythonFile, dotted: str, steps: int) -> ast.ClassDef | None:
        if not dotted or not steps:
            return None
        name = dotted.rpartition(".")[2]
        if name == dotted:
            stars = (star[1:] + name for star in file.imports if star.startswith("*"))
            return next(filter(None, (self._follow(file, each, steps - 1) for each in stars)), None)
        module = self._module(file, dotted.removesuffix(name))
        if module is None:
            return None
        own = self._classes_named(module, name)
        return own[-1] if own else self._follow(module, module.imports.get(name, name), steps - 1)

    def _module(self, file: PythonFile, dotted: str) -> PythonFile | None:
        level = len(dotted) - len(dotted.lstrip("."))
        path = dotted.strip(".").replace(".", "/")
        if level:
            folder = posixpath.join(posixpath.dirname(file.path), *[".."] * (level - 1))
            return self._by_path.get(posixpath.normpath(posixpath.join(folder, path)))
        # sys.path is not known, and the tree's root may itself be inside the package.
        found = [
            each
            for each in self._by_name.get(posixpath.basename(path), ())
            if f"/{each}".endswith(f"/{path}") or path.endswith(f"/{each}")
        ]
        return self._by_path[nearest(found, file.path)[0]] if found else None


def _module_path(file: PythonFile) -> str:
    path = file.path.removesuffix(".py")
    return (posixpath.dirname(path) or ".") if posixpath.basename(path) == "__init__" else path
