"""The `wheel` step: has each setup.py build for the stable ABI and Python's limited API."""

import ast
import posixpath
import re

from atenport._migration.scan.project import Project
from atenport._migration.scan.python.file import PythonFile
from atenport._migration.stable import headers
from atenport._migration.stable.cpp.convert import uses_aten
from atenport._migration.stable.rules import Remarks

_WHEEL = '"bdist_wheel": {"py_limited_api": "cp310"}'
_FUNCTION = '''\
def with_stable_abi(extensions):
    """Each binary serves torch 2.10 and Python 3.10, and all that are later."""
    for extension in extensions:
        target = ("TORCH_TARGET_VERSION", "0x020a000000000000")
        extension.define_macros = [*(extension.define_macros or []), target]
        extension.libraries = [name for name in extension.libraries if name != "torch_python"]
        extension.py_limited_api = True
{depends}    return extensions


'''


def build_one_wheel(project: Project, remarks: Remarks) -> None:
    parts = headers.parts_of(project)
    for script in project.python:
        if "py_limited_api" in script.text and "TORCH_TARGET_VERSION" in script.text:
            continue
        if "cpp_extension" not in script.text:
            continue
        folder = posixpath.dirname(script.path)
        files = [f for p in parts for f in p.files if not folder or f.path.startswith(f"{folder}/")]
        for call in script.calls("setup"):
            keywords = {each.arg: each.value for each in call.keywords}
            if "ext_modules" not in keywords and "ext_modules" not in script.text:
                continue
            options = keywords.get("options")
            is_plain = options is None or (
                isinstance(options, ast.Dict) and "bdist_wheel" not in script.source(options)
            )
            is_automatic = is_plain and "ext_modules" in keywords
            why = "" if is_automatic else ": its ext_modules or its options are not spelt out"
            remarks.add(script, script.start(call), "abi3", f"setup(){why}", is_automatic)
            if is_automatic and not any(uses_aten(project.program, file) for file in files):
                added = [f.path for f in files if headers.is_library(f.path)]
                _edit(
                    script,
                    call,
                    keywords,
                    [posixpath.relpath(f"/{p}", f"/{folder}") for p in added],
                )


def _edit(
    script: PythonFile, call: ast.Call, keywords: dict[str | None, ast.expr], added: list[str]
) -> None:
    statement = next(each for each in script.module.body if script.end(each) >= script.end(call))
    start = script.line_start(script.decorated_start(statement))
    while start and script.text[script.line_start(start - 1) :].startswith("#"):
        start = script.line_start(start - 1)
    listed = ", ".join(f'"{path}"' for path in added)
    # A source distribution takes in what an extension depends on.
    depends = f"        extension.depends = [*extension.depends, {listed}]\n" * bool(added)
    before = script.text[:start].replace("\r\n", "\n")
    room = "\n" * max(0, 3 - (len(before) - len(before.rstrip("\n"))))
    script.insert_lines(start, room + _FUNCTION.format(depends=depends))

    modules = keywords["ext_modules"]
    keyword = next(each for each in call.keywords if each.value is modules)
    script.edit(script.start(modules), script.start(modules), "with_stable_abi(")
    indent = script.indentation(keyword)
    space = " " if indent.strip() else script.newline + indent
    if options := keywords.get("options"):
        script.edit(script.start(options) + 1, script.start(options) + 1, f"{_WHEEL}, ")
    script.edit(
        script.end(modules),
        script.end(modules),
        ")" + f",{space}options={{{_WHEEL}}}" * (not options),
    )
    required = keywords.get("install_requires")
    for item in required.elts if isinstance(required, ast.List | ast.Tuple) else ():
        text = script.source(item)
        found = re.fullmatch(r"""(['"])torch ?(?:>=? ?(\d+)(?:\.(\d+))?[.\d]*)?\1""", text)
        if found and (int(found[2] or 0), int(found[3] or 0)) < (2, 10):
            script.replace(item, f"{found[1]}torch>=2.10{found[1]}")
