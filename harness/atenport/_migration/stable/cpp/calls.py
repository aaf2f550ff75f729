"""Rewrites ATen's names, and the calls and indexing of tensors."""

import re
from collections.abc import Callable
from functools import partial

from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile
from atenport._migration.stable import headers
from atenport._migration.stable.cpp import aten, syntax
from atenport._migration.stable.cpp.declarations import declared_at, variable
from atenport._migration.stable.cpp.draft import Draft
from atenport._migration.stable.cpp.kinds import Sorts
from atenport._migration.stable.cpp.names import ATEN_NAMESPACES, MEMBERS, NAMES, WRAPPED
from atenport._migration.stable.rules import Remarks

_INNER_NAMESPACES = ("cuda", "detail", "internal", "native", "autograd", "CUDACachingAllocator")
_STABLE_NAMESPACES = ("stable", "headeronly")
_SYNONYMS = {"toType": "to", "data": "detach", "generic_packed_accessor": "packed_accessor"}
_ALSO_MEMBERS = ["cpu", "cuda", "options", "type", "nbytes", "is_sparse", "accessor"]
_ALSO_MEMBERS += ["packed_accessor", "packed_accessor32", "packed_accessor64"]
_UNSTABLE_MEMBERS = ["requires_grad", "grad", "backward", "storage", "is_same", "sym_size"]
_UNSTABLE_MEMBERS += ["unsafeGetTensorImpl", "suggest_memory_format", "is_alias_of", "toString"]
_OF_OPTIONS = ("dtype", "device", "requires_grad")
_NO_WAY = "the stable ABI has no way to call it"

Deferred = list[
    tuple[int, Callable[[], None]]
]  # Edits by their last token, so inner ones go first.


class CallRewriter:
    def __init__(self, draft: Draft, sorts: Sorts, remarks: Remarks, is_open: bool) -> None:
        """`is_open` says that ATen's names need no namespace in this file."""
        self.draft, self.sorts, self.remarks, self.is_open = draft, sorts, remarks, is_open
        self.file: CppFile = draft.file
        self.words = self.file.words
        self.later: Deferred = []
        self.short_names: list[str] = []  # The header brings these into every scope.

    def find(self) -> Deferred:
        file, words = self.file, self.words
        for at, word in enumerate(words):
            directive = file.tokens.directive_at(at)
            if not word or at in file.gone or (directive and directive.name != "define"):
                continue
            if word == "[" and syntax.ends_operand(file, at - 1) and at in file.tokens.partner:
                self._index(at)
            elif not syntax.is_name(word) or "##" in (words[at - 1], words[at + 1]):
                continue
            elif words[at - 1] in MEMBER_ACCESS:
                self._member(at, at - 1)
            elif words[at - 1] == "template" and words[at - 2] in MEMBER_ACCESS:
                self._member(at, at - 2)
            elif words[at - 1] == "::" and (syntax.is_name(words[at - 2]) or words[at - 2] == ">"):
                continue
            elif word in ATEN_NAMESPACES and words[at + 1] == "::":
                self._qualified(at)
            else:
                self._bare(at)
        return self.later

    def _qualified(self, first: int) -> None:
        words, name = self.words, first + 2
        while words[name] in (*_INNER_NAMESPACES, *ATEN_NAMESPACES) and words[name + 1] == "::":
            name += 2
        word, spelt = words[name], "".join(words[first : name + 1])
        if word == "indexing":
            self.draft.put(first, name, "stable_ops::indexing")
            return
        if word in _STABLE_NAMESPACES or words[first - 1] == "namespace":
            return
        is_native = "native" in words[first:name]
        if is_native and word in self.sorts.declarations.names:
            return
        if not self._rename(first, name):
            why = f": {_NO_WAY}" if aten.overloads(word) else ""
            self.remarks.leave(self.file, first, "aten", spelt + why)

    def _bare(self, at: int) -> None:
        """It may be ATen's by a using-directive, or by its arguments."""
        word, file = self.words[at], self.file
        opening = syntax.opening_after(file, at)
        if not (word in NAMES or word in _OF_OPTIONS or (opening and aten.overloads(word))):
            return
        if word in self.sorts.declarations.names or declared_at(file, at) or variable(file, at):
            return
        if self.words[at - 1] == "::" or word in self.short_names:
            return
        is_distinct = word in NAMES and (word != word.lower() or "_" in word or "opt" in word)
        is_found = opening and self.sorts.is_aten_function(file, at, opening)
        is_factory = opening and self.words[opening + 1] == "{"
        is_check = word in NAMES and word.startswith(("check", "device_of"))
        if is_found or is_check or (self.is_open and (is_distinct or is_factory)):
            self._rename(at, at)

    def _rename(self, first: int, name: int) -> bool:
        word, opening = self.words[name], syntax.opening_after(self.file, name)
        if word in NAMES:
            new, before = NAMES[word], self.words[first - 1]
            names_it = before in ("using", "typedef", "::") or self.words[first - 3] == "using"
            for short in () if names_it else self.short_names:
                new = re.sub(rf"{NAMES[short]}\b", short, new)
        elif opening is None:
            return False
        elif word in _OF_OPTIONS:
            new = f"stable_ops::Options().{word}"
        elif found := self._function(word, syntax.items(self.file, opening)):
            new, closing = found, self.file.tokens.partner[opening]
            self.later.append((closing, partial(self._finish_call, first, name, opening)))
        else:
            return False
        self.draft.put(first, name, new)
        self.remarks.mend(self.file, first, "aten", "".join(self.words[first : name + 1]))
        return True

    def _function(self, name: str, arguments: list[range], more: int = 0) -> str:
        count = len(arguments) + more
        if name == "index_put_" and more and len(arguments) == 2:  # Its value may be a number.
            return f"stable_ops::indexing::{name}"
        if name == "index" and more and self._has_slices(arguments):
            return f"stable_ops::indexing::{name}"
        is_sizes = name == "view" and arguments and self.words[arguments[-1].start] == "{"
        if count in WRAPPED.get(name, ()) or is_sizes:
            return f"torch::stable::{name}"
        return f"stable_ops::{name}" if headers.has(name, count) else ""

    def _has_slices(self, arguments: list[range]) -> bool:
        """Whether the braces among these list more than tensors."""
        lists = (each.start for each in arguments[:2] if self.words[each.start] == "{")
        listed = [item for opening in lists for item in syntax.items(self.file, opening)]
        return any(self.sorts.of(self.file, item) != "tensor" for item in listed)

    def _finish_call(self, first: int, name: int, opening: int) -> None:
        """`zeros(sizes, x.options())` becomes `new_zeros(x, sizes)`, which the stable ABI has."""
        arguments, words = syntax.items(self.file, opening), self.words
        closing = self.file.tokens.partner[opening]
        if words[name] in ("zeros", "empty") and len(arguments) == 2:
            sizes, options = arguments
            like, dtype = words[options.start], range(0)
            if words[options.start + 1 : options.start + 5] == [".", "options", "(", ")"]:
                rest = options[5:]
                if words[rest.start : rest.start + 3] == [".", "dtype", "("] and rest:
                    is_last = self.file.tokens.partner[rest.start + 2] == rest.stop - 1
                    dtype, rest = (rest[3:-1], range(0)) if is_last else (dtype, rest)
                if not rest:
                    tail = f", {self.draft.text(dtype)}" if dtype else ""
                    self.draft.put(first, name, f"torch::stable::new_{words[name]}")
                    self.draft.prepend(sizes.start, f"{like}, ")
                    self.draft.put(sizes.stop, closing, f"{tail})")
        self._assignment(first, closing)

    def _member(self, name: int, access: int) -> None:
        file, word, draft = self.file, self.words[name], self.draft
        opening = syntax.opening_after(file, name)
        if opening is None:
            return
        closing, arguments = file.tokens.partner[opening], syntax.items(file, opening)
        if (
            word in ("stream", "synchronize")
            and self.sorts.of_postfix(file, access - 1) == "stream"
        ):
            is_wait = word == "synchronize"
            draft.put(access, closing, "))" * is_wait)
            draft.close_up(access)
            start = syntax.postfix_start(file, access - 1)
            self.later.append(
                (
                    closing,
                    partial(
                        draft.prepend, start, "STD_CUDA_CHECK(cudaStreamSynchronize(" * is_wait
                    ),
                )
            )
            return
        is_typed = opening > name + 1
        is_pointer = word in ("data_ptr", "data") and is_typed
        if not (is_pointer or self._is_of_tensor(word, access, is_typed, bool(arguments))):
            return
        if is_pointer:
            is_const = self.words[name + 2] == "const" or self._is_only_read(access, closing)
            draft.put(name, name, "const_data_ptr" if is_const else "mutable_data_ptr")
            if self.words[name + 2] == "const":
                draft.put(name + 2, name + 2, "")
                draft.close_up(name + 3)
        elif word in MEMBERS:
            if MEMBERS[word] == word or arguments:
                return
            draft.put(name, name, MEMBERS[word])
        elif word in ("data_ptr", "is_contiguous") and not arguments:
            return
        elif word not in _UNSTABLE_MEMBERS and (
            function := self._function(_SYNONYMS.get(word, word), arguments, 1)
        ):
            self.later.append(
                (closing, partial(self._as_function, function, access, name, opening))
            )
        else:
            self.remarks.leave(file, name, "aten", f"Tensor::{word}: {_NO_WAY}")
            return
        self.remarks.mend(file, name, "aten", f"Tensor::{word}")

    def _is_of_tensor(self, word: str, access: int, is_typed: bool, has_arguments: bool) -> bool:
        known = (*MEMBERS, *_SYNONYMS, *_ALSO_MEMBERS, *_UNSTABLE_MEMBERS, "is_contiguous")
        if not (word in known or aten.is_method(word)):
            return False
        if self.words[access + 1] == "template":
            return is_typed
        # In a macro, `x.dtype()` can hardly be of anything else.
        is_unknown = self.sorts.of_postfix(self.file, access - 1) == "unknown"
        if is_unknown and word == "dtype" and not has_arguments:
            return word not in self.sorts.declarations.methods
        return self.sorts.is_tensor_member(self.file, access + 1)

    def _is_only_read(self, access: int, closing: int) -> bool:
        """Whether a pointer goes straight to a `const T*`."""
        file, words = self.file, self.words
        start = syntax.postfix_start(file, access - 1)
        if words[start - 1] == "=" and (declared := declared_at(file, start - 2)):
            return declared.type[0] == "const" and declared.type.count("*") == 1
        bracket = file.tokens.enclosing(start)
        if bracket is None or words[start - 1] not in "(," or words[closing + 1] not in ",)":
            return False
        name, arguments = syntax.name_before(file, bracket), syntax.items(file, bracket)
        position = next(n for n, each in enumerate(arguments) if start in each)
        callees = self.sorts.declarations.functions.get(words[name] if name else "", [])
        return bool(callees) and all(
            position < len(each.parameters) and each.parameters[position].points_to_const
            for each in callees
        )

    def _as_function(self, function: str, access: int, name: int, opening: int) -> None:
        file, draft = self.file, self.draft
        start, closing = syntax.postfix_start(file, access - 1), file.tokens.partner[opening]
        types = draft.text(range(name + 1, opening))
        draft.prepend(start, f"{function}{types}({'*' * (self.words[access] == '->')}")
        is_inline = closing > opening + 1 and not file.tokens.gaps[opening + 1][:1].isspace()
        draft.put(access, opening, "," * (closing > opening + 1) + " " * is_inline)
        draft.close_up(access)
        self._assignment(start, closing)

    def _index(self, opening: int) -> None:
        file, closing = self.file, self.file.tokens.partner[opening]
        if self.sorts.of_postfix(file, opening - 1) != "tensor" or declared_at(file, opening - 1):
            return

        def select() -> None:
            start = syntax.postfix_start(file, opening - 1)
            is_tensor = self.sorts.of(file, range(opening + 1, closing)) == "tensor"
            self.draft.prepend(start, "torch::stable::select(")
            self.draft.put(opening, opening, ", 0, " + "stable_ops::item<int64_t>(" * is_tensor)
            self.draft.put(closing, closing, ")" * (1 + is_tensor))
            self._assignment(start, closing)

        self.later.append((closing, select))
        self.remarks.mend(file, opening, "aten", "Tensor::operator[]")

    def _assignment(self, first: int, last: int) -> None:
        """ATen copies into a temporary tensor. A stable one would take the value, and drop it."""
        file, draft = self.file, self.draft
        if self.words[last + 1] != "=" or self.sorts.of_postfix(file, last) != "tensor":
            return
        end = syntax.expression_end(file, last + 2)
        draft.prepend(first, "stable_ops::assign(")
        draft.put(last + 1, last + 1, ",")
        draft.close_up(last + 1)
        draft.prepend(end, ")")
