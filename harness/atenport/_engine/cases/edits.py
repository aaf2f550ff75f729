"""Small changes to a case that keep it well formed."""

from typing import Any

from msgspec.structs import replace

from atenport._engine.cases.model import Case, Shape, Storage, View


def with_views(case: Case, views: dict[str, View], extra: tuple[Storage, ...] = ()) -> Case:
    """The case with exactly these tensors. Storages are resized to fit, or dropped if unused."""
    storages = case.storages + extra
    sizes: dict[int, int] = {}
    for view in views.values():
        sizes[view.storage] = max(sizes.get(view.storage, 0), view.end)
    fitted = tuple(replace(storages[index], size=size) for index, size in sizes.items())
    numbers = {index: number for number, index in enumerate(sizes)}
    renumbered = {name: replace(v, storage=numbers[v.storage]) for name, v in views.items()}
    return replace(case, storages=fitted, tensors=renumbered)


def with_view(case: Case, name: str, view: View | None = None, **changes: Any) -> Case:
    return with_views(case, case.tensors | {name: replace(view or case.tensors[name], **changes)})


def with_storage(case: Case, name: str, **changes: Any) -> Case:
    storages = list(case.storages)
    storages[case.tensors[name].storage] = replace(case.storage(name), **changes)
    return replace(case, storages=tuple(storages))


def moved(case: Case, name: str, shape: Shape, strides: Shape, offset: int) -> Case:
    """Gives a tensor a storage of its own."""
    new = replace(case.tensors[name], shape=shape, strides=strides, offset=offset)
    own = replace(new, storage=len(case.storages))
    return with_views(case, case.tensors | {name: own}, (case.storage(name),))
