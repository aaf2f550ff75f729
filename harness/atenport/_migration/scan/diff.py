"""A diff in git's format, as bytes, so that any encoding and any line ends survive."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

from atenport._migration.scan.tree import FileChange

_MODES = {"file": b"100644", "executable": b"100755", "link": b"120000"}
_EMPTY_BLOB = b"e69de29"  # `patch` needs it to create or delete an empty file.

_Stretch = tuple[int, int, int, int]  # Lines [a, b) of the old file become [c, d) of the new.


def unified_diff(changes: Iterable[FileChange], context: int = 3) -> bytes:
    parts = (part for change in changes for part in _parts(change))
    return b"".join(line for part in parts for line in _file_diff(part, context))


def apply_command(root: Path) -> list[str]:
    """What applies a diff of `root`, there. Git reads paths from the top of the repository, so in
    a folder below that it would skip every file, and say nothing."""
    top = next(
        (folder for folder in (root, *root.parents) if os.path.exists(folder / ".git")), root
    )
    return ["git", "apply", *([f"--directory={root.relative_to(top)}"] if top != root else [])]


def _parts(change: FileChange) -> list[FileChange]:
    """`patch` changes a link only by deleting it and making another."""
    if change.old_path and change.new_path and "link" in (change.old_kind, change.new_kind):
        return [
            replace(change, new_path=None, after=b""),
            replace(change, old_path=None, before=b""),
        ]
    return [change]


def _file_diff(change: FileChange, context: int) -> Iterator[bytes]:
    old, new = change.old_path or change.new_path, change.new_path or change.old_path
    assert old and new
    old_mode, new_mode = _MODES[change.old_kind], _MODES[change.new_kind]
    if (change.old_path, change.before, old_mode) == (change.new_path, change.after, new_mode):
        return
    yield b"diff --git %s %s\n" % (_quoted(f"a/{old}"), _quoted(f"b/{new}"))
    if change.old_path is None:
        yield b"new file mode %s\n" % new_mode
        yield b"" if change.after else b"index 0000000..%s\n" % _EMPTY_BLOB
    elif change.new_path is None:
        yield b"deleted file mode %s\n" % old_mode
        yield b"" if change.before else b"index %s..0000000\n" % _EMPTY_BLOB
    else:
        if old_mode != new_mode:
            yield b"old mode %s\nnew mode %s\n" % (old_mode, new_mode)
        if old != new:
            yield b"rename from %s\nrename to %s\n" % (_quoted(old), _quoted(new))
    if change.before != change.after:
        yield b"--- %s\n" % (_quoted(f"a/{old}") if change.old_path else b"/dev/null")
        yield b"+++ %s\n" % (_quoted(f"b/{new}") if change.new_path else b"/dev/null")
        yield from _hunks(list(io.BytesIO(change.before)), list(io.BytesIO(change.after)), context)


def _quoted(path: str) -> bytes:
    name = os.fsencode(path)
    odd = {byte for byte in name if not 32 <= byte < 127 or byte in b'"\\'}
    if not odd and b" " not in name:
        return name
    return b'"%s"' % b"".join(b"\\%03o" % byte if byte in odd else bytes([byte]) for byte in name)


def _hunks(old: list[bytes], new: list[bytes], context: int) -> Iterator[bytes]:
    hunks: list[list[_Stretch]] = []
    for stretch in _differences(old, new):
        if not hunks or stretch[0] - hunks[-1][-1][1] > 2 * context:
            hunks.append([])
        hunks[-1].append(stretch)
    for hunk in hunks:
        lead, tail = min(context, hunk[0][0]), min(context, len(old) - hunk[-1][1])
        at, end = hunk[0][0] - lead, hunk[-1][1] + tail
        yield b"@@ -%s +%s @@\n" % (_range(at, end), _range(hunk[0][2] - lead, hunk[-1][3] + tail))
        for a, b, c, d in hunk:
            yield from _marked(b" ", old[at:a])
            yield from _marked(b"-", old[a:b])
            yield from _marked(b"+", new[c:d])
            at = b
        yield from _marked(b" ", old[at:end])


def _range(start: int, end: int) -> bytes:
    return b"%d,%d" % (start + (end > start), end - start)


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")


def _differences(old: list[bytes], new: list[bytes]) -> Iterator[_Stretch]:
    """Linear in the lines, where difflib is quadratic on a long, repetitive file."""
    i = j = 0
    while i < len(old) or j < len(new):
        if i < len(old) and j < len(new) and old[i] == new[j]:
            i, j = i + 1, j + 1
        else:
            a, b = _next_common_line(old, new, i, j)
            yield i, a, j, b
            i, j = a, b


def _next_common_line(old: list[bytes], new: list[bytes], i: int, j: int) -> tuple[int, int]:
    in_old: dict[bytes, int] = {}
    in_new: dict[bytes, int] = {}
    for a, b in zip(count(i), count(j)):
        if a >= len(old) and b >= len(new):
            break
        if a < len(old):
            in_old.setdefault(old[a], a)
        if b < len(new):
            in_new.setdefault(new[b], b)
        if a < len(old) and old[a] in in_new:
            return a, in_new[old[a]]
        if b < len(new) and new[b] in in_old:
            return in_old[new[b]], b
    return len(old), len(new)
