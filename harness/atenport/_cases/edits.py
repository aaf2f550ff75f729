"""Small changes to a case that keep it well formed."""

from typing import Any

from msgspec.structs import replace

from atenport._cases.model import Case, Storage, View


def with_views(case: Case, views: dict[str, View], extra: tuple[Storage, ...] = ()) -> Case:
    """The case with exactly these tensors. Storages are resized to fit, or dropped if unused."""
    storages = case.storages + extra
    used = list(dict.fromkeys(view.storage for view in views.values()))
    fitted = tuple(
        replace(storages[index], size=max(v.end for v in views.values() if v.storage == index))
        for index in used
    )
    renumbered = {name: replace(v, storage=used.index(v.storage)) for name, v in views.items()}
    return replace(case, storages=fitted, tensors=renumbered)


def with_view(case: Case, name: str, view: View | None = None, **changes: Any) -> Case:
    return with_views(case, case.tensors | {name: replace(view or case.tensors[name], **changes)})


def with_storage(case: Case, name: str, **changes: Any) -> Case:
    storages = list(case.storages)
    storages[case.tensors[name].storage] = replace(case.storage(name), **changes)
    return replace(case, storages=tuple(storages))
