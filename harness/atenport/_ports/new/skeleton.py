"""Writes a new op's folders: all that builds and registers it, with stubs where its code goes."""

import difflib
import json
import keyword
import re
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import jinja2

from atenport._base.errors import UsageError
from atenport._base.files import BUNDLED, write_new_folders
from atenport._base.names import Form
from atenport._ports.describable import require_describable
from atenport._ports.manifest.workspace import Workspace, is_installed, is_workspace
from atenport._ports.new import aten, spelling
from atenport._ports.new.signatures import Signature, is_simple, signatures_of
from atenport._ports.schema import Parameter, Schema, parse_schema

_SHARED_FOLDERS = ("common", "binding", "TH", "THC")
_OF_THE_LEGACY_SIDE = {
    "legacy/{op}/generic/THTensor{Op}.c": "generic.c",
    "legacy/{op}/generic/THCTensor{Op}.cu": "generic.cu",
    "legacy/{op}/{op}_bindings.h": "bindings.h",
    "legacy/{op}/TH{Op}.cpp": "th.cpp",
    "legacy/{op}/THC{Op}.cu": "thc.cu",
}
_OF_THE_PORT = {
    "ported/{op}/op.yaml": "op.yaml",
    "ported/{op}/{op}.h": "kernel.h",
    "ported/{op}/{front}.cpp": "front.cpp",
    "ported/{op}/{op}_cpu.cpp": "cpu.cpp",
    "ported/{op}/{op}.cu": "cuda.cu",
}


@dataclass(frozen=True)
class Wishes:
    overloads: tuple[str, ...] = ()  # Of ATen's, those to keep to.
    with_spec: bool = False
    with_legacy: bool = True


@dataclass(frozen=True)
class Started:
    op: str
    left_out: dict[str, str]  # ATen's overloads that the skeleton does not have, with the reasons.
    without_th: list[str]  # The overloads that no TH function can serve.


def start(name: str, texts: list[str], root: Path, wishes: Wishes = Wishes()) -> Started:  # noqa: B008
    """`name` may itself be a schema. With no schema at all, ATen's are taken."""
    if "(" in name:
        texts = [name, *texts]
        name = _own(name, wishes).function
    name = name.removeprefix("aten::").removeprefix("torch.")
    name = name if name.endswith("__") else name.removesuffix("_")
    _require_free(name, root)
    known = aten.declarations()
    declared = [each for each in known if each.function in (name, f"{name}_")]
    left_out: dict[str, str] = {}
    if texts and wishes.overloads:
        raise UsageError("--overload picks among ATen's schemas, so it does not go with your own.")
    if texts:
        schemas = [_own(text, wishes) for text in texts]
    elif declared:
        schemas, left_out = _sift(name, _chosen(declared, wishes.overloads), wishes)
    else:
        close = difflib.get_close_matches(name, {each.function for each in known}, 1)
        raise UsageError(
            f"ATen has no op {name!r}.{''.join(f' Did you mean {each}?' for each in close)} "
            f"For an op of your own, pass --schema '{name}(Tensor self) -> Tensor'."
        )
    _require_one_op(name, schemas, wishes)
    schemas.sort(key=lambda schema: get_args(Form).index(schema.form))
    has_dim = any("dim" in schema.of_type("int") for schema in schemas)
    is_pointwise = not has_dim and (not declared or any(each.is_pointwise for each in declared))
    signatures = signatures_of(name.strip("_"), schemas, is_pointwise)
    builtins = {_identity(parse_schema(each.text)) for each in declared}
    own = [each.lead for each in signatures if _identity(each.lead) not in builtins]
    write_new_folders(root, _render(name, signatures, own, wishes))
    without_th = [each.lead.name for each in signatures if not each.is_for_th]
    return Started(name, left_out, without_th if wishes.with_legacy else [])


def _identity(schema: Schema) -> tuple[str, ...]:
    return schema.name, *(f"{each.declared} {each.name}" for each in schema.parameters)


def _require_free(name: str, root: Path) -> None:
    if not re.fullmatch(r"_{0,2}[A-Za-z]([A-Za-z0-9_]{0,98}[A-Za-z0-9])?(__)?", name):
        raise UsageError(
            f"{name!r} cannot name an op. Use up to 100 letters, digits and underscores, with no "
            "digit first. Leave out an overload's name."
        )
    if name in _SHARED_FOLDERS or name == "cuda":
        raise UsageError(f"The name {name!r} has a meaning to the build. Choose another.")
    if is_installed(root):
        raise UsageError(f"{root} belongs to an installed package. Choose a folder of your own.")
    if is_workspace(root) and (op := Workspace(root).ops.get(name)):
        raise UsageError(
            f"{name} is in {op.family.folder} already, and is never overwritten. "
            "To start again, name another folder with --workspace."
        )


def _require_served(schema: Schema, wishes: Wishes) -> None:
    """Raises ValueError, with the reason."""
    if wishes.with_spec:
        require_describable(schema)
        if not is_simple(schema):
            raise ValueError(
                "a spec's skeleton takes only tensors and numbers, with an input tensor first, "
                "and writes only to that or to a last `*, Tensor(a!) out`"
            )


def _own(text: str, wishes: Wishes) -> Schema:
    try:
        schema = parse_schema(text)
        _require_served(schema, wishes)
    except ValueError as error:
        raise UsageError(f"Cannot start from {text!r}: {error}.") from None
    return schema


def _chosen(declared: list[aten.Declaration], names: tuple[str, ...]) -> list[aten.Declaration]:
    known = {each.name: each for each in declared}
    for name in (name for name in names if name not in known):
        raise UsageError(f"ATen has no overload {name!r}. There are: {', '.join(known)}.")
    return [each for name, each in known.items() if name in (names or known)]


def _sift(
    name: str, declared: list[aten.Declaration], wishes: Wishes
) -> tuple[list[Schema], dict[str, str]]:
    schemas, left_out = [], {}
    for each in declared:
        try:
            schema = each.schema()
            _require_served(schema, wishes)
        except ValueError as error:
            left_out[each.name] = str(error)
        else:
            schemas.append(schema)
    if not schemas:
        reasons = "".join(f"\n  {overload}: {reason}" for overload, reason in left_out.items())
        advice = "\nLeave out --spec." * wishes.with_spec
        raise UsageError(f"The skeleton serves no overload of {name}:{reasons}{advice}")
    return schemas, left_out


def _require_one_op(name: str, schemas: list[Schema], wishes: Wishes) -> None:
    for index, schema in enumerate(schemas):
        wanted = f"{name}_" if schema.form == "in-place" else name
        if schema.function not in ((wanted,) if wishes.with_spec else (name, f"{name}_")):
            raise UsageError(f"{schema.text} is the {schema.form} form, so name it {wanted}.")
        if any(schema.name == other.name for other in schemas[:index]):
            raise UsageError(f"Two schemas are named {schema.name}. Name one {schema.name}.OTHER.")


def _th_name(signature: Signature) -> str:
    """The runtime has functions of its own, such as `fill`, which cannot be defined again."""
    headers = (path.read_text("utf-8") for path in BUNDLED.glob("legacy/TH*/generic/*.h"))
    taken = any(f"Tensor_({signature.name})" in text for text in headers)
    return f"{signature.name}Op" if taken else signature.name


def _in_python(parameter: Parameter) -> str:
    name = parameter.name + "_" * keyword.iskeyword(parameter.name)
    if parameter.default is None:
        return name
    is_literal = re.fullmatch(r"""[-\d.\[].*|["'].*|True|False|None""", parameter.default)
    return f"{name}={parameter.default if is_literal else None}"


def _in_an_example(schema: Schema) -> list[Parameter]:
    """Those with no default, and all that come by place up to the last tensor."""
    positional = [each for each in schema.parameters if not each.keyword_only]
    count = max((n for n, each in enumerate(positional, 1) if each.type == "Tensor"), default=0)
    return [each for n, each in enumerate(schema.parameters) if n < count or each.default is None]


def _in_yaml(text: str) -> str:
    return json.dumps(text) if ": " in text or " #" in text else text


def _render(
    op: str, signatures: list[Signature], own: list[Schema], wishes: Wishes
) -> dict[Path, bytes]:
    """`own` are the leads that need a reference, since ATen does not have them."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {
        "in_yaml": _in_yaml,
        "in_an_example": _in_an_example,
        "in_python": _in_python,
        "as_example": spelling.as_example,
    }
    names = {"op": op, "Op": "".join(word[:1].upper() + word[1:] for word in op.split("_"))}
    # The build takes a file whose name ends so for one that needs CUDA.
    names["front"] = op + "_front" * op.endswith("_cuda")
    for_th = [each for each in signatures if each.is_for_th and wishes.with_legacy]
    files = _OF_THE_PORT | (_OF_THE_LEGACY_SIDE if for_th else {})
    if wishes.with_spec or own:
        truth = "spec.py" if wishes.with_spec else "reference.py"
        files = files | {f"ported/{{op}}/{truth}": truth}
    schemas = [schema for each in signatures for schema in each.variants.schemas]
    parameters = [parameter for schema in schemas for parameter in schema.parameters]
    inputs = list(dict.fromkeys(name for schema in schemas for name in schema.inputs))
    scalars = list(dict.fromkeys(p.name for p in parameters if p.type == "Scalar"))
    # Rising Scalars are valid for most ops, bounds included, and the benchmark has a dim 1.
    timed = {name: number for number, name in enumerate(scalars, 2) if name not in inputs}
    timed |= {p.name: 1 for p in parameters if p.type == "int" and p.default is None}
    facts = {
        "schemas": schemas,
        "signatures": signatures,
        "for_th": for_th,
        "own": own,
        "with_spec": wishes.with_spec,
        "kinds": {each.kind for each in signatures},
        "th_name": _th_name,
        "forms": {schema.form for schema in schemas},
        "inputs": inputs,
        "scalars": scalars,
        "timed_arguments": ", ".join(f"{name}: {number}" for name, number in timed.items()),
    }
    return {
        Path(path.format(**names)): templates.get_template(f"{source}.jinja")
        .render(names | facts)
        .encode()
        for path, source in files.items()
    }
