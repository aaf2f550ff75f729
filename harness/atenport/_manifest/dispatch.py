"""Changes one device's dispatch in the text of an op.yaml, and leaves every other byte as it is.

A YAML writer would lay the whole file out anew, so this replaces the spans that the parser reports.
"""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

Edit = tuple[int, int, str]  # The span to replace, and its new text.


@dataclass
class _Node:
    """Unlike PyYAML's own nodes, this keeps an alias apart from what it stands for."""

    event: Any
    children: list["_Node"] = field(default_factory=list)

    @property
    def start(self) -> int:
        return int(self.event.start_mark.index)

    @property
    def is_alias(self) -> bool:
        return isinstance(self.event, yaml.AliasEvent)

    def entry(self, key: str) -> tuple["_Node", "_Node"] | None:
        pairs = zip(self.children[::2], self.children[1::2], strict=True)
        return next((pair for pair in pairs if getattr(pair[0].event, "value", None) == key), None)

    def walk(self) -> Iterator["_Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def with_dispatch(source: bytes, op: str, device: str, implementation: str) -> bytes:
    """`source` is a valid manifest. Raises ValueError rather than change any other value."""
    # The encodings that the reader takes. Each keeps its byte order mark as a character.
    marks = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    encoding = marks.get(source[:2], "utf-8")
    text = source.decode(encoding)
    wanted = _load(text)
    before = wanted["ops"][op].get("dispatch", {})
    wanted["ops"][op]["dispatch"] = before | {device: implementation}
    edits = _edits(text, op, device, implementation, before)
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    if _load(text) != wanted:
        raise ValueError("the way that it is written would let the change reach other keys")
    return text.encode(encoding)


def _load(text: str) -> Any:
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        raise ValueError("the way that it is written is beyond this editor") from None


def _edits(text: str, op: str, device: str, target: str, before: dict[str, str]) -> Iterator[Edit]:
    root = _tree(text)
    ops = root.entry("ops")
    entry = ops and ops[1].entry(op)
    if not entry:
        return
    dispatch = entry[1].entry("dispatch")
    if dispatch is None:
        yield _insertion(text, *entry, f"dispatch: {_flow({device: target})}")
        return
    table = dispatch[1]
    if table.is_alias:
        yield _replacement(text, table, _flow(before | {device: target}))
        return
    yield from _unshare(text, root, table, _flow(before))
    if choice := table.entry(device):
        value = choice[1]
        yield from _unshare(text, root, value, before[device])
        style = getattr(value.event, "style", None)
        quote = style if style in ("'", '"') else ""
        yield _replacement(text, value, f"{quote}{target}{quote}")
    else:
        yield _insertion(text, *dispatch, f"{device}: {target}")


def _tree(text: str) -> _Node:
    open_nodes = [_Node(None)]
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            open_nodes.pop()
        elif isinstance(event, yaml.NodeEvent):
            node = _Node(event)
            open_nodes[-1].children.append(node)
            if isinstance(event, yaml.CollectionStartEvent):
                open_nodes.append(node)
    return open_nodes[0].children[0]


def _flow(mapping: dict[str, str]) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in mapping.items()) + "}"


def _replacement(text: str, node: _Node, new: str) -> Edit:
    old = text[node.start : node.event.end_mark.index].rstrip()
    return node.start, node.start + len(old), new


def _unshare(text: str, root: _Node, node: _Node, spelt_out: str) -> Iterator[Edit]:
    """Whatever refers to a node that is about to change gets its old value."""
    if node.event.anchor and not node.is_alias:
        for other in root.walk():
            if other.is_alias and other.event.anchor == node.event.anchor:
                yield _replacement(text, other, spelt_out)


def _insertion(text: str, key: _Node, mapping: _Node, entry: str) -> Edit:
    """Makes `entry` the first of the mapping that belongs to `key`."""
    if mapping.event.flow_style:
        brace = mapping.event.end_mark.index
        return brace, brace, entry + ", " * bool(mapping.children)
    newline = next((end for end in ("\r\n", "\n") if end in text), "\r")
    # On the line after the key, so that a comment stays above the entry that it is about.
    place = text.index(newline[-1], key.event.end_mark.index) + 1
    return place, place, " " * mapping.children[0].event.start_mark.column + entry + newline
