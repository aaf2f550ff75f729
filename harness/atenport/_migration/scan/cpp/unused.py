"""A header that nothing includes is never compiled, so nothing in it breaks the build."""

import posixpath
from typing import TYPE_CHECKING

from atenport._migration.scan.cpp.leftovers import th_names

if TYPE_CHECKING:
    from atenport._migration.scan.project import Project

_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".inc", ".ipp", ".tpp")


def excuse_unused_headers(project: "Project") -> None:
    """A script may name one, as an ffi header or with -include. Headers alone are a library."""
    program = project.program
    sources = [file for file in program if not file.path.endswith(_HEADERS)]
    unused = set(program.files) - program.included_by(sources)
    if not sources or not unused or project.unparsed["cpp"] or project.tree.unread:
        return
    if any(
        each.name == "include" and not each.header for f in program for each in f.tokens.directives
    ):
        return  # A macro names the file.
    scripts = [each.text for each in (*project.python, *project.scripts)]
    scripts += project.unparsed["python"].values()
    named = (f for f in unused if any(posixpath.basename(f.path) in text for text in scripts))
    for file in unused - program.included_by([*named, *project.extension_files]):
        if first := file.withdraw_what_breaks():
            names = sorted(th_names(file) - file.own)
            file.leaves("unused-header", first[0], names[0] if names else first[1])
