"""Lets torch.compile trace the in-place and out= forms.

It follows a custom op's writes only if the op does not return what it writes. So while it traces,
such an overload is replaced by a twin that returns nothing.
"""

import re
from functools import partial
from operator import attrgetter
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode

from atenport._ports.manifest.model import Op


def make_traceable(namespace: str, ops: list[Op]) -> torch.library.Library:
    """The twins last as long as the library that is returned."""
    library = torch.library.Library(namespace, "FRAGMENT")
    for schema in (schema for op in ops for schema in op.schemas.values() if schema.written):
        function = attrgetter(f"{namespace}.{schema.attribute}")(torch.ops)
        returns = function._schema.returns
        if not all(each.alias_info and each.alias_info.is_write for each in returns):
            continue
        name = f"{schema.function}_{schema.overload}_without_result"
        parameters = schema.text[schema.text.index("(") : schema.text.rindex("->")]
        parameters = re.sub(r"\bself\b", "self_tensor", parameters)  # It warns of that name.
        library.define(f"{name}{parameters} -> ()", tags=(torch.Tag.pt2_compliant_tag,))
        library.impl(name, partial(_without_result, function), "CompositeExplicitAutograd")
        twin = attrgetter(f"{namespace}.{name}.default")(torch.ops)
        torch.library.register_torch_dispatch(
            function, FunctionalTensorMode, partial(_through_twin, twin), lib=library
        )
    return library


def _without_result(function: Any, /, *args: Any, **kwargs: Any) -> None:
    function(*args, **kwargs)


def _through_twin(twin: Any, mode: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    mode.__torch_dispatch__(twin, types, args, kwargs)
    written = {
        frozenset(each.alias_info.before_set): args[i] if i < len(args) else kwargs[each.name]
        for i, each in enumerate(function._schema.arguments)
        if each.alias_info and (i < len(args) or each.name in kwargs)
    }
    results = [written[frozenset(each.alias_info.before_set)] for each in function._schema.returns]
    return results[0] if len(results) == 1 else tuple(results) or None
