"""Strict YAML. Scalars stay text until a typed field asks for them, so `no` and `1e-5` mean what
they look like, and every error can name its line."""

import codecs
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import inspect

from atenport._base.errors import UsageError
from atenport._ports.manifest.spellings import MERGE_KEY, merged, respelt, without_separating_tabs

T = TypeVar("T")
Place = tuple[str | int, ...]

_MAX_BYTES = 1 << 20
_MAX_DEPTH = 32
_MAX_NODES = 100_000
_NULLS = ("", "~", "null", "Null", "NULL")
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[Place, int] = {(): 1}
        self._nodes = 0
        try:
            with path.open("rb") as file:
                source = file.read(_MAX_BYTES + 1)
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}") from None
        if len(source) > _MAX_BYTES:
            raise self.error((), "the file is larger than 1 MiB")
        with suppress(UnicodeError):  # The parser says where.
            is_wide = source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            source = without_separating_tabs(
                source.decode("utf-16" if is_wide else "utf-8")
            ).encode()
        try:
            root = self._compose(source)
        except yaml.MarkedYAMLError as error:
            problem = " ".join(filter(None, (error.context, error.problem)))
            cause = "found a tab; YAML needs spaces" if "'\\t'" in problem else problem
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            before = enumerate(source.splitlines()[:line], 1)
            if pasted := [number for number, text in before if _NO_BREAK_SPACE in text]:
                cause += f" (line {pasted[-1]} has a no-break space, which is no space to YAML)"
            raise self._at(line, cause) from None
        except yaml.reader.ReaderError as error:
            line = source[: error.position].count(b"\n") + 1
            raise self._at(line, f"this is not UTF-8 text ({error.reason})") from None
        if not isinstance(root, yaml.MappingNode):
            raise self.error((), "a manifest is a mapping that starts with 'format: 1'")
        self.data: dict[str, Any] = self._plain(root, ())

    def error(self, place: Place, cause: str) -> UsageError:
        while place not in self._lines:
            place = place[:-1]
        return self._at(self._lines[place], cause)

    def convert(self, place: Place, record_type: type[T]) -> T:
        value: Any = self.data
        for step in place:
            value = value[step]
        with suppress(msgspec.ValidationError):
            return msgspec.convert(value, record_type, strict=False)
        try:
            value = respelt(value, inspect.type_info(record_type))
            return msgspec.convert(value, record_type, strict=False)
        except msgspec.ValidationError as error:
            cause, _, where = str(error).partition(" - at `")
            for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", where):
                place += (key or int(index),)
            if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
                raise self.error((*place, unknown[1]), f"unknown key {unknown[1]!r}") from None
            label = next((step for step in reversed(place) if isinstance(step, str)), "manifest")
            if cause.startswith("Invalid enum value"):
                choices = ", ".join(dict.fromkeys(_choices(inspect.type_info(record_type), label)))
                cause = f"{cause.replace('Invalid enum', 'unknown')}; there are: {choices}"
            raise self.error(place, f"{label}: {cause}") from None

    def require_format(self, known: int) -> None:
        """Comes before `convert`, since a newer format may have keys that this one lacks."""
        if "format" in self.data and (version := self.convert(("format",), int)) != known:
            cause = f"this atenport reads format {known}, not {version}; upgrade it"
            raise self.error(("format",), cause)

    def require_known(
        self, place: Place, names: Iterable[str], known: Collection[str], what: str
    ) -> None:
        for name in names:
            if name not in known:
                cause = f"unknown {what} {name!r}; there are: {', '.join(known) or 'none'}"
                raise self.error((*place, name), cause)

    def _at(self, line: int, cause: str) -> UsageError:
        return UsageError(f"{self.path}:{line}: {cause}")

    def _compose(self, source: bytes) -> Any:
        """libyaml is far faster, but words its errors less well, and lets some tabs through."""
        if yaml.__with_libyaml__ and b"\t" not in source:
            with suppress(yaml.YAMLError):
                self._refuse_deep_nesting(source, yaml.CBaseLoader)
                return yaml.compose(source, yaml.CBaseLoader)
        self._refuse_deep_nesting(source, yaml.BaseLoader)
        return yaml.compose(source, yaml.BaseLoader)

    def _refuse_deep_nesting(self, source: bytes, loader: Any) -> None:
        depth = 0  # The composer recurses, so this has to come first.
        for event in yaml.parse(source, loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH:
                line = event.start_mark.line + 1 if event.start_mark else 1
                raise self._at(line, f"nesting is deeper than {_MAX_DEPTH} levels")

    def _plain(self, node: yaml.Node, place: Place) -> Any:
        self._lines.setdefault(place, node.start_mark.line + 1)
        self._nodes += 1
        if self._nodes > _MAX_NODES:
            raise self.error(place, f"aliases expand to more than {_MAX_NODES} values")
        if len(place) > _MAX_DEPTH:
            raise self.error(place, f"aliases nest deeper than {_MAX_DEPTH} levels")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in _NULLS else node.value
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise self._at(line, "a key must be plain text")
            if key.value in mapping:
                first = self._lines[*place, key.value]
                raise self._at(line, f"repeated key {key.value!r}, first given on line {first}")
            self._lines[*place, key.value] = line
            mapping[key.value] = self._plain(value, (*place, key.value))
        try:
            return merged(mapping)
        except ValueError as error:
            raise self.error((*place, MERGE_KEY), str(error)) from None


def _choices(kind: inspect.Type, field: str, inside: bool = False) -> Iterator[str]:
    """The words that a field of this name takes."""
    match kind:
        case inspect.LiteralType() if inside:
            yield from map(str, kind.values)
        case inspect.StructType():
            for each in kind.fields:
                yield from _choices(each.type, field, each.name == field)
        case inspect.UnionType():
            for member in kind.types:
                yield from _choices(member, field, inside)
        case inspect.CollectionType():
            yield from _choices(kind.item_type, field, inside)
        case inspect.DictType():
            yield from _choices(kind.key_type, field, inside)
