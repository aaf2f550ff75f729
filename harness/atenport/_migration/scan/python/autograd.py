"""Converts old-style autograd Functions together with all their call sites, or else keeps them
callable through an instance."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from atenport._migration.scan.python import by_hand
from atenport._migration.scan.python.file import Located, PythonFile
from atenport._migration.scan.python.kept_instance import can_keep_instance, keep_instances
from atenport._migration.scan.python.modules import Modules
from atenport._migration.scan.python.old_function import FunctionClass, is_function_class
from atenport._migration.scan.source import Citation, Reason, mends_all

_RULE = "old-function"


@dataclass
class _Site:
    file: PythonFile
    name: ast.expr

    @property
    def construction(self) -> ast.Call | None:
        parent = self.file.parents[self.name]
        return parent if isinstance(parent, ast.Call) and parent.func is self.name else None

    def cite(self, text: str) -> Citation:
        return Citation(text, self.file, self.file.start(self.name))


def rewrite_functions(files: list[PythonFile], unparsed: dict[str, str]) -> None:
    classes = {
        node: FunctionClass(file, node)
        for file in files
        if "Function" in file.text
        for node in file.nodes(ast.ClassDef)
        if is_function_class(file, node)
    }
    sites = _find_sites(files, classes)
    mentions = {word: path for path, text in unparsed.items() for word in re.findall(r"\w+", text)}
    converted = []
    kept: dict[PythonFile, list[FunctionClass]] = defaultdict(list)
    for node, function in classes.items():
        calls = [site for site in sites[node] if _needs_an_instance(site)]
        if not function.is_old and (function.init or not calls):
            continue
        obstacles = (_obstacle(site, function) for site in sites[node])
        why: Reason | None = function.obstacle() if function.is_old else None
        why = why or next(filter(None, obstacles), None)
        if not why and function.is_old and node.name in mentions:
            why = f"{mentions[node.name]} names it, and does not parse"
        places = [(function.file, function.file.start(node))] * function.is_old
        places += [(site.file, site.file.start(site.name)) for site in calls]
        is_applied = any(map(_is_applied, sites[node]))
        if why and function.is_old and can_keep_instance(function) and not is_applied:
            kept[function.file] += [function] * mends_all(_RULE, places, node.name)
        elif why:
            for file, offset in places:
                file.leaves(_RULE, offset, node.name, why)
        elif mends_all(_RULE, places, node.name):
            converted.append(function)
            for site in calls:
                _rewrite_site(site, function)
    for file, functions in kept.items():
        if functions:
            keep_instances(file, functions)
    for function in converted:  # Last, since it moves lines that may hold a call site.
        if function.is_old:
            function.convert()


def _find_sites(
    files: list[PythonFile], classes: dict[ast.ClassDef, FunctionClass]
) -> dict[ast.ClassDef, list[_Site]]:
    sites: dict[ast.ClassDef, list[_Site]] = defaultdict(list)
    names = {node.name for node in classes}
    modules = Modules(files)
    words = {file: set(re.findall(r"\w+", file.text)) for file in files if names}
    for _ in range(2):  # An alias can be imported in turn.
        relevant = [file for file, used in words.items() if not names.isdisjoint(used)]
        for file in relevant:
            names |= {a for a, full in file.imports.items() if full.rpartition(".")[2] in names}
    for file in relevant:
        for name in _references(file, names):
            if (node := modules.find_class(file, name)) and node in classes:
                sites[node].append(_Site(file, name))
    return sites


def _references(file: PythonFile, names: set[str]) -> Iterator[ast.expr]:
    yield from (n for n in file.nodes(ast.Name) if n.id in names and isinstance(n.ctx, ast.Load))
    yield from (node for node in file.nodes(ast.Attribute) if node.attr in names)


def _is_applied(site: _Site) -> bool:
    return getattr(site.file.parents[site.construction or site.name], "attr", "") == "apply"


def _needs_an_instance(site: _Site) -> bool:
    """`F().apply(x)` still works."""
    call = site.construction
    return call is not None and getattr(site.file.parents[call], "attr", "") != "apply"


def _obstacle(site: _Site, function: FunctionClass) -> Citation | None:
    file, call = site.file, site.construction
    parent = file.parents[call or site.name]
    if call is None or not _needs_an_instance(site):
        in_super = isinstance(parent, ast.Call) and file.full_name(parent.func) == "super"
        is_harmless = (
            in_super
            or not function.is_old
            or (
                isinstance(parent, ast.Attribute)
                and (not function.settings or parent.attr not in ("apply", "forward", "backward"))
            )
        )
        return None if is_harmless else site.cite("it is subclassed or passed on")
    if file.source(site.name).rpartition(".")[2].strip() != ast.unparse(site.name).split(".")[-1]:
        return site.cite("it is called inside a string")
    if _filled_in(call, function) is None:
        return site.cite("its arguments cannot be put in order")
    if isinstance(parent, ast.Call) and parent.func is call:
        return site.cite("it is called with keywords") if parent.keywords else None
    if function.is_old and by_hand.method_called(file, call) == "forward":
        return None
    uses = by_hand.inspections(file, call)
    only_forwards = all(by_hand.method_called(file, use) == "forward" for use in uses)
    is_followed = only_forwards and function.is_old and by_hand.is_stored_once(file, call)
    if by_hand.is_only_a_context(file, call, function):
        return None
    if isinstance(parent, ast.Attribute) or (uses and not is_followed):
        return site.cite("an instance that is used for more than plain calls is made")
    if function.keeps_state():
        return site.cite("an instance that may keep something from call to call is made")
    return None


def _filled_in(call: ast.Call, function: FunctionClass) -> list[ast.keyword | str] | None:
    """What follows the positional arguments: keywords, and the text of defaults."""
    if any(isinstance(each, ast.Starred) for each in call.args):
        return None if call.keywords or function.defaults else []
    keywords = {keyword.arg: keyword for keyword in call.keywords}
    rest: list[ast.keyword | str] = []
    for name in function.settings[len(call.args) :]:
        if name in keywords:
            rest.append(keywords.pop(name))
        elif name in function.defaults and _is_literal(function.file, function.defaults[name]):
            rest.append(function.file.source(function.defaults[name]))
        else:
            return None
    return None if keywords or len(call.args) > len(function.settings) else rest


def _is_literal(file: PythonFile, node: ast.expr) -> bool:
    """Whether it means the same in another file, whatever that file's encoding."""
    parts = ast.Constant | ast.Tuple | ast.List | ast.UnaryOp | ast.BinOp
    plain = all(isinstance(each, parts) for each in ast.walk(node) if isinstance(each, ast.expr))
    return plain and file.source(node).isascii()


def _rewrite_site(site: _Site, function: FunctionClass) -> None:
    file, call = site.file, site.construction
    assert call
    outer = file.parents[call]
    opening, closing = file.opening(call), file.end(call) - 1
    defaults = _make_positional(file, call, _filled_in(call, function) or [])
    given: list[Located] = [*call.args, *call.keywords]
    comma = bool(given) and _has_trailing_comma(file, max(map(file.end, given)), closing)
    tail = (" " if comma else ", " * bool(given)) + ", ".join(defaults) if defaults else ""
    name, written = file.source(site.name), file.edited(opening + 1, closing).strip()
    settings = ", ".join(filter(None, (written.removesuffix(","), *defaults)))
    if by_hand.is_only_a_context(file, call, function):
        by_hand.make_context(file, call, function, settings)
        return
    if by_hand.method_called(file, call):
        file.need_module("torch")
        by_hand.call_through_class(file, call, name, f"{by_hand.CONTEXT}, {settings}".strip(", "))
        return
    for use in by_hand.inspections(file, call):
        file.need_module("torch")
        kept = f", *{file.source(use)}.args" * bool(settings)
        by_hand.call_through_class(file, use, name, by_hand.CONTEXT + kept)
    if isinstance(outer, ast.Call) and outer.func is call:
        separator = (
            "" if not (outer.args and (given or tail)) else " " if comma and not tail else ", "
        )
        file.edit(opening, opening, ".apply")
        following = file.opening(outer)
        if file.text[following + 1] in "\r\n":
            separator = separator.rstrip()
        # In `(F(a))(x)`, the parentheses around the callee have to close here too.
        between = file.text[closing + 1 : following]
        file.edit(closing, following + 1, tail + separator + re.sub(r"#.*|\)", _kept, between))
        extra = re.sub(r"#.*", "", between).count(")")
        file.edit(file.end(outer), file.end(outer), ")" * extra)
    elif given or tail:
        file.need_module("functools")
        file.edit(file.start(call), file.start(call), "functools.partial(")
        file.edit(opening, opening + 1, ".apply," + " " * (file.text[opening + 1] not in "\r\n"))
        file.edit(closing, closing, tail)
    else:
        file.edit(opening, closing + 1, ".apply")


def _kept(found: re.Match[str]) -> str:
    return "" if found[0] == ")" else found[0]


def _has_trailing_comma(file: PythonFile, start: int, closing: int) -> bool:
    return "," in re.sub(r"#.*", "", file.text[start:closing])


def _make_positional(file: PythonFile, call: ast.Call, rest: list[ast.keyword | str]) -> list[str]:
    """Puts the keywords' values in the constructor's order. Returns the defaults after them."""
    slots = iter(call.keywords)
    pending: list[str] = []
    for item in rest:
        if isinstance(item, str):
            pending.append(item)
            continue
        slot, lead = next(slots), "".join(f"{default}, " for default in pending)
        value = file.skip_space(file.text.index("=", file.start(item)) + 1)
        if slot is item:
            file.edit(file.start(item), value, lead)
        else:
            file.replace(slot, lead + file.text[value : file.end(item)])
        pending = []
    return pending
