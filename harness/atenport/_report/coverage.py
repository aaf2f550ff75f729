"""Says in a few lines what a result covers, and what it does not."""

from collections import defaultdict
from collections.abc import Iterator

from atenport._base.names import DEVICES
from atenport._engine.results import Row
from atenport._report.model import Result

_MAX_NAMED = 6


def coverage_lines(result: Result) -> list[tuple[str, str]]:
    """Each with its label. A result that holds no check has none."""
    rows = [row for row in result.results if row.cases and row.coverage.dtypes]
    if not rows:
        return []
    devices = [device for device in DEVICES if any(row.device == device for row in rows)]
    largest = sorted(row.coverage.largest for row in rows)
    least = f" ({largest[0]:,} for every op)" * (0 < largest[0] < largest[-1])
    covered = [
        *_facets(rows, True),
        *[f"sizes up to {largest[-1]:,} elements{least}"] * bool(largest[-1]),
        f"on {' and '.join(devices)}",
    ]
    absent = [f"on {device}" for device in DEVICES if device not in devices]
    lacking = [*_facets(rows, False), "larger sizes", *absent]
    return [("Covered", "; ".join(covered)), ("Not covered", "; ".join(lacking))]


def _facets(rows: list[Row], covered: bool) -> Iterator[str]:
    """An item that only some rows lack is covered, and also not covered for those by name."""
    for facet in rows[0].coverage.facets:
        having: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            for item, is_covered in row.coverage.facets[facet].items():
                having[item] += [row] * (is_covered == covered)
        by_scope: dict[str, list[str]] = defaultdict(list)
        for item, own in having.items():
            if own:
                by_scope["" if covered or len(own) == len(rows) else _names(own, rows)].append(item)
        for scope, items in by_scope.items():
            yield f"{facet} {', '.join(items)}{scope}".strip()


def _names(own: list[Row], rows: list[Row]) -> str:
    several_devices = len({row.device for row in rows}) > 1
    names = [row.op + f" on {row.device}" * several_devices for row in own]
    rest = f" and {len(names) - _MAX_NAMED} more" * (len(names) > _MAX_NAMED)
    return f" (of {', '.join(names[:_MAX_NAMED])}{rest})"
