"""How a finding's script makes a recorded call."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

from atenport._engine.cases.model import Case
from atenport._engine.recordings.cases import contents_of
from atenport._engine.recordings.header import ArgumentNames, Header, Recording
from atenport._engine.rules import Rules
from atenport._engine.script import Staging, loading, variable
from atenport._engine.workers.protocol import Setup


def staging_of(
    recording: Recording,
    case: Case,
    setup: Setup,
    written: Collection[str],
    resized: frozenset[str],
    may_refuse: bool,
) -> Staging:
    header, names = recording.header, frozenset({*written, *case.filled})
    rules = Rules(
        partial(contents_of, recording.path, case), names, growable=resized, may_refuse=may_refuse
    )
    texts = {name: _text(value, header) for name, value in header.values.items()} | case.numbers

    def listed(arguments: ArgumentNames) -> str:
        named = (f"**{{{key!r}: {texts[name]}}}" for key, name in arguments.keywords.items())
        return ", ".join([*(texts[name] for name in arguments.positional), *named])

    preparation, parameters = ["torch.manual_seed(0)"], "{}"
    if instance := header.instance:
        preparation += [
            f"kernel = kernel({listed(instance.constructor)}).to({header.device!r})",
            f"kernel.train({instance.training}).load_state_dict({texts['state']}, assign=True)",
            "torch.manual_seed(0)",
        ]
        parameters = "{name: p for name, p in kernel.named_parameters() if p.requires_grad}"
    kernel, call = list(_loading(header, setup)), f"kernel({listed(header.arguments)})"
    return Staging(
        header.device, rules, kernel, call, tuple(preparation), parameters, setup.sanitized
    )


def _loading(header: Header, setup: Setup) -> Iterator[str]:
    if setup.candidate:
        yield from loading(setup.candidate)
        return
    build = setup.sources.build
    tree = f"{build.root!r}, compat={build.compat}, cuda={build.cuda}, only={setup.sources.only}"
    entry = {key: getattr(header, key) for key in ("kind", "module", "name", "folder")}
    yield "from atenport._migration.parties import build_and_find"
    yield f"kernel = build_and_find({entry}, {tree})"


def _text(value: Any, header: Header) -> str:
    """A stored value as Python."""
    if not isinstance(value, dict):
        return repr(value)
    [(kind, content)] = value.items()
    match kind:
        case "tensor":
            return variable(header.tensors[content].name)
        case "float":
            return f"float({content!r})"
        case "dtype":
            return f"getattr(torch, {content!r})"
        case "device":
            return f"torch.device({content!r})"
        case "dict":
            return f"{{{', '.join(f'{key!r}: {_text(v, header)}' for key, v in content.items())}}}"
    items = f"[{', '.join(_text(item, header) for item in content)}]"
    return {"tuple": f"tuple({items})", "Size": f"torch.Size({items})"}.get(kind, items)
