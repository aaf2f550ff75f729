"""A file's tokens as they are being rewritten. An outer edit wraps what inner ones have made."""

from atenport._migration.scan.cpp.file import CppFile


class Draft:
    def __init__(self, file: CppFile) -> None:
        self.file, tokens = file, file.tokens
        self._old = [file.text[a:b] for a, b in zip(tokens.starts, tokens.ends, strict=True)]
        self._texts, self._gaps = list(self._old), list(tokens.gaps)
        self._prefixes: dict[int, str] = {}

    def text(self, span: range) -> str:
        return "".join(self._gaps[i] * (i > span.start) + self._token(i) for i in span)

    def _token(self, index: int) -> str:
        return self._prefixes.get(index, "") + self._texts[index]

    def put(self, first: int, last: int, text: str) -> None:
        """In place of these tokens. Comments among them stay."""
        self._texts[first : last + 1] = [text, *[""] * (last - first)]
        for index in range(first + 1, last + 1):
            self._prefixes.pop(index, None)
            self.close_up(index)

    def drop(self, span: range) -> None:
        self._prefixes.pop(span.start, None)
        self.put(span.start, span.stop - 1, "")

    def close_up(self, index: int) -> None:
        """Removes the space before a token."""
        if "/" not in self._gaps[index]:
            self._gaps[index] = ""

    def prepend(self, index: int, text: str) -> None:
        self._prefixes[index] = text + self._prefixes.get(index, "")

    def append(self, index: int, text: str) -> None:
        self._texts[index] += text

    def _realign(self) -> None:
        """A line that started just inside its bracket still does."""
        file, tokens = self.file, self.file.tokens
        column, inside = 0, dict[int, int]()
        for index, gap in enumerate(self._gaps):
            bracket = tokens.enclosing(index) if "\n" in gap and "\t" not in gap else None
            if bracket is not None and bracket in inside and file.words[bracket] == "(":
                old, first = tokens.starts[index], tokens.ends[bracket]
                if old - file.line_start(old) == first - file.line_start(first):
                    gap = self._gaps[index] = gap.rstrip(" ") + " " * inside[bracket]
            text = gap + self._token(index)
            column = len(text) - text.rindex("\n") - 1 if "\n" in text else column + len(text)
            if file.words[index] == "(" and self._texts[index] == "(":
                inside[index] = column

    def commit(self) -> None:
        file, tokens = self.file, self.file.tokens
        self._realign()
        for index, (start, end) in enumerate(zip(tokens.starts, tokens.ends, strict=True)):
            if self._gaps[index] != tokens.gaps[index]:
                file.edit(start - len(tokens.gaps[index]), start, self._gaps[index])
            if self._token(index) != self._old[index]:
                file.edit(start, end, self._token(index))
