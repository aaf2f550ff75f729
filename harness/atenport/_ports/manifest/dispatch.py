"""Changes one device's dispatch in an op.yaml, and keeps its comments and layout."""

import codecs
import copy
import io
import re
import sys
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from atenport._ports.manifest.spellings import merged, without_separating_tabs

_LINE_END = re.compile(r"\r\n?|\n")


def with_dispatch(source: bytes, op: str, device: str, implementation: str) -> bytes:
    """`source` is a valid manifest. Raises ValueError rather than change any other value."""
    # The encodings that the reader takes. Each keeps its byte order mark as a character.
    marks = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    encoding = marks.get(source[:2], "utf-8")
    text = source.decode(encoding)
    body, newline = text.removeprefix("\ufeff"), _LINE_END.search(text)
    try:
        edited = _edited(_LINE_END.sub("\n", body), op, device, implementation)
    except YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
    edited = edited.replace("\n", newline[0] if newline else "\n")
    return (text.removesuffix(body) + edited).encode(encoding)


def _edited(text: str, op: str, device: str, implementation: str) -> str:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, sys.maxsize
    manifest, wanted = yaml.load(without_separating_tabs(text)), _values(text)
    step = max(2, manifest["ops"].lc.key(op)[1])
    yaml.indent(mapping=step, sequence=step + 2, offset=step)
    before = _lines(yaml, manifest)
    entry = manifest["ops"][op]
    if "dispatch" not in entry:
        entry["dispatch"] = yaml.load("{}")
    elif entry["dispatch"].anchor.value or "dispatch" not in dict(entry.non_merged_items()):
        # Whatever shares it keeps the old one.
        entry["dispatch"] = copy.deepcopy(entry["dispatch"])
        entry["dispatch"].yaml_set_anchor(None)
    device = next((key for key in entry["dispatch"] if key.lower() == device), device)
    entry["dispatch"][device] = implementation
    after = _lines(yaml, manifest)
    plain = wanted["ops"][op]
    plain["dispatch"] = plain.get("dispatch", {}) | {device: implementation}
    for result in map("".join, (_in_own_layout(text.splitlines(True), before, after), after)):
        with suppress(YAMLError):
            if _values(result) == wanted and result.count("#") >= text.count("#"):
                return result
    raise ValueError("the way that it is written would let the change reach other keys or comments")


def _values(text: str) -> Any:
    return _expanded(YAML(typ="base").load(without_separating_tabs(text)))


def _expanded(value: Any) -> Any:
    """With a copy for each alias, so that a change to one place does not show in the others."""
    if isinstance(value, dict):
        return merged({key: _expanded(item) for key, item in value.items()})
    return list(map(_expanded, value)) if isinstance(value, list) else value


def _lines(yaml: YAML, manifest: Any) -> list[str]:
    stream = io.StringIO()
    yaml.dump(manifest, stream)
    return stream.getvalue().splitlines(keepends=True)


def _in_own_layout(own: list[str], before: list[str], after: list[str]) -> list[str]:
    """A round trip rewraps long lists, so only the edited lines are taken from it."""
    layout, edits = _differences(before, own), _differences(before, after)
    untouched = [
        (start, end, lines)
        for start, end, lines in layout
        if all(end <= first or last <= start for first, last, _ in edits)
    ]
    result = before.copy()
    for start, end, lines in sorted(untouched + edits, reverse=True):
        result[start:end] = lines
    return result


def _differences(old: list[str], new: list[str]) -> list[tuple[int, int, list[str]]]:
    steps = SequenceMatcher(None, old, new).get_opcodes()
    return [(start, end, new[a:b]) for kind, start, end, a, b in steps if kind != "equal"]
