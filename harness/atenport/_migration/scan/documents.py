"""Notes what a conversion leaves out of date in files that it does not edit, such as a README."""

import posixpath
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from atenport._migration.scan.project import Project

_RUNS_A_BUILD = re.compile(r"\bpython[\d.]*[ \t]+(?:[\w.-]+/)*(\w*build\w*\.py)\b")
_REQUIRES_CFFI = re.compile(r"(?m)^[ \t\ufeff-]*cffi\b")


def report_stale_documents(project: "Project") -> None:
    """Judged by the tree as it will be, so that it holds before a rewrite and after."""
    python = [file for file in project.python if file.new_path]
    scripts = {posixpath.basename(path) for path in project.unparsed["python"]}
    scripts |= {posixpath.basename(file.path) for file in python}
    is_converted = project.has_converted or any("torch_extensions()" in f.text for f in python)
    for document in project.documents if is_converted else ():
        for found in _RUNS_A_BUILD.finditer(document.text):
            if found[1] not in scripts:
                why = "build with `python setup.py build_ext --inplace`"
                document.leaves("stale-document", found.start(1), f"{found[1]} is gone", why)
        if posixpath.basename(document.path).startswith(("requirements", "environment")):
            for found in _REQUIRES_CFFI.finditer(document.text) if not project.uses_cffi else ():
                document.leaves("stale-document", found.end() - 4, "cffi is no longer needed")
