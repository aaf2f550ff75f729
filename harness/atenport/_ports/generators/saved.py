"""Cases that once failed, kept beside the op and run at every level."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from atenport._base.errors import UsageError
from atenport._base.files import read_json, write_json
from atenport._base.numbers import DtypeName
from atenport._engine.cases.model import Case
from atenport._ports.manifest.model import Op
from atenport._ports.oracle.members import lengths_of

FORMAT = "atenport-case/1"
_NUMBER_TYPES: dict[str, tuple[type, ...]] = {
    "bool": (bool,),
    "int": (int,),
    "float": (int, float),
    "Scalar": (int, float, complex),
    "ScalarType": (DtypeName,),
}


class SavedCase(Struct, frozen=True):
    format: str
    case: Case
    title: str = ""


def save(op: Op, case: Case, title: str) -> Path:
    path = op.family.folder / "regressions" / f"{op.name}-{case.id}.json"
    write_json(path, SavedCase(FORMAT, case, title))
    return path


def saved_cases(op: Op) -> list[Case]:
    cases = []
    for path in sorted(op.family.folder.glob("regressions/*.json")):
        case = read_json(path, {FORMAT: SavedCase}).case
        if case.op == op.name:
            require_fits_schema(op, case, path)
            cases.append(replace(case, kind="regression"))
    return cases


def require_fits_schema(op: Op, case: Case, source: Path) -> None:
    schema = op.schemas.get(case.overload)
    if schema is None:
        raise UsageError(f"{source}: {op.name} has no overload {case.overload!r}.")
    lengths = lengths_of(op, case)
    parameters = {
        name: parameter
        for parameter in schema.parameters
        for name in (
            [f"{parameter.name}[{index}]" for index in range(lengths[parameter.name])]
            if parameter.is_list
            else [parameter.name]
        )
    }
    tensors = {name for name, parameter in parameters.items() if parameter.type == "Tensor"}
    required = {name for name, parameter in parameters.items() if parameter.default is None}
    if set(case.tensors) != tensors or not (
        required - tensors <= set(case.numbers) <= parameters.keys() - tensors
        and set(case.auxiliary) <= tensors
    ):
        raise UsageError(f"{source}: the case's arguments do not fit {schema.text}.")
    for name, number in case.arguments.items():
        parameter = parameters[name]
        fits = isinstance(number, _NUMBER_TYPES[parameter.type])
        if not (fits or (number is None and parameter.optional)):
            raise UsageError(f"{source}: {name} cannot be {number}.")
