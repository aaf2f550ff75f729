"""Trees in memory, for the tests of scan and rewrite."""

import textwrap
from pathlib import Path

from atenport._migration.scan.engine import rewrite, scan
from atenport._migration.scan.rules import GROUPS
from atenport._migration.scan.tree import Tree
from atenport._migration.workspace import Migration


def tree(files):
    encoded = {
        name: text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode()
        for name, text in files.items()
    }
    documents = {name: encoded.pop(name) for name in files if name.endswith((".md", "ments.txt"))}
    return Tree(Path("."), encoded, documents=documents)


def rewritten(files, groups=tuple(GROUPS)):
    """The text of each file afterwards. A second run must change nothing."""
    result = rewrite(tree(files), groups)
    assert rewrite(result.tree, groups).changes == []
    return {name: data.decode() for name, data in result.tree.files.items()}


def found(files, rule=None):
    return [finding for finding in scan(tree(files)) if rule in (None, finding.rule)]


def write_tree(folder, files):
    read = tree(files)
    for name, data in (read.files | read.documents).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def allow_unrecorded_calls(repository, seconds):
    migration = Migration(repository.with_name(f"{repository.name}-migration"))
    migration.state.unrecorded_seconds = seconds
    migration.save()
