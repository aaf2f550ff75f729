"""Writes a new op's folders: all that builds and registers it, with stubs where its code goes."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import jinja2

from atenport._base.errors import UsageError
from atenport._base.files import BUNDLED, write_new_folders
from atenport._base.names import Form
from atenport._ports.manifest.workspace import Workspace, is_installed, is_workspace
from atenport._ports.new import aten
from atenport._ports.new.signatures import Signature, require_served, signatures_of
from atenport._ports.schema import Schema, parse_schema

_SHARED_FOLDERS = ("common", "binding", "TH", "THC")
_TEMPLATES = {
    "legacy/{op}/generic/THTensor{Op}.c": "generic.c",
    "legacy/{op}/generic/THCTensor{Op}.cu": "generic.cu",
    "legacy/{op}/{op}_bindings.h": "bindings.h",
    "legacy/{op}/TH{Op}.cpp": "th.cpp",
    "legacy/{op}/THC{Op}.cu": "thc.cu",
    "ported/{op}/op.yaml": "op.yaml",
    "ported/{op}/spec.py": "spec.py",
    "ported/{op}/{op}.h": "{kind}/kernel.h",
    "ported/{op}/{op}.cpp": "{kind}/front.cpp",
    "ported/{op}/{op}_cpu.cpp": "{kind}/cpu.cpp",
    "ported/{op}/{op}.cu": "{kind}/cuda.cu",
}


@dataclass(frozen=True)
class Started:
    op: str
    left_out: dict[str, str]  # ATen's overloads that the skeleton cannot serve, with the reasons.


def start(name: str, texts: list[str], root: Path) -> Started:
    """`name` may itself be a schema. With no schema at all, ATen's are taken."""
    if "(" in name:
        texts = [name, *texts]
        name = _served(name).function.removesuffix("_")
    name = name.removeprefix("aten::").removeprefix("torch.")
    _require_free(name, root)
    known = aten.declarations()
    declared = [each for each in known if each.function in (name, f"{name}_")]
    left_out: dict[str, str] = {}
    if texts:
        schemas = [_served(text) for text in texts]
    elif declared:
        schemas, left_out = _sift(name, declared)
    else:
        close = difflib.get_close_matches(name, {each.function for each in known}, 1)
        raise UsageError(
            f"ATen has no op {name!r}.{''.join(f' Did you mean {each}?' for each in close)} "
            f"For an op of your own, pass --schema '{name}(Tensor self) -> Tensor'."
        )
    _require_one_op(name, schemas)
    schemas.sort(key=lambda schema: get_args(Form).index(schema.form))
    has_dim = any("dim" in schema.of_type("int") for schema in schemas)
    is_pointwise = not has_dim and (not declared or any(each.is_pointwise for each in declared))
    write_new_folders(root, _render(name, schemas, is_pointwise))
    return Started(name, left_out)


def _require_free(name: str, root: Path) -> None:
    if not re.fullmatch(r"[A-Za-z]([A-Za-z0-9_]{0,98}[A-Za-z0-9])?", name):
        raise UsageError(
            f"{name!r} cannot name an op. Use up to 100 letters, digits and underscores, with a "
            "letter first. Leave out an overload's name, and the _ of an in-place form."
        )
    if name in _SHARED_FOLDERS or name.endswith("_cuda") or name == "cuda":
        raise UsageError(f"The name {name!r} has a meaning to the build. Choose another.")
    if is_installed(root):
        raise UsageError(f"{root} belongs to an installed package. Choose a folder of your own.")
    if is_workspace(root) and (op := Workspace(root).ops.get(name)):
        raise UsageError(f"{name} is in {op.family.folder} already, and is never overwritten.")


def _served(text: str) -> Schema:
    try:
        schema = parse_schema(text)
        require_served(schema)
    except ValueError as error:
        raise UsageError(f"Cannot start from {text!r}: {error}.") from None
    return schema


def _sift(name: str, declared: list[aten.Declaration]) -> tuple[list[Schema], dict[str, str]]:
    schemas, left_out = [], {}
    for each in declared:
        try:
            schema = each.schema()
            require_served(schema)
        except ValueError as error:
            left_out[each.text.partition("(")[0]] = str(error)
        else:
            schemas.append(schema)
    if not schemas:
        reasons = "".join(f"\n  {overload}: {reason}" for overload, reason in left_out.items())
        raise UsageError(
            f"The skeleton serves no overload of {name}:{reasons}\n"
            "Pass a simpler --schema, or start from a copy of a bundled op that is like it."
        )
    return schemas, left_out


def _require_one_op(name: str, schemas: list[Schema]) -> None:
    for index, schema in enumerate(schemas):
        wanted = f"{name}_" if schema.form == "in-place" else name
        if schema.function != wanted:
            raise UsageError(f"{schema.text} is the {schema.form} form, so name it {wanted}.")
        if any(schema.name == other.name for other in schemas[:index]):
            raise UsageError(f"Two schemas are named {schema.name}. Name one {schema.name}.OTHER.")


def _th_name(signature: Signature) -> str:
    """The runtime has functions of its own, such as `fill`, which cannot be defined again."""
    headers = (path.read_text("utf-8") for path in BUNDLED.glob("legacy/TH*/generic/*.h"))
    taken = any(f"Tensor_({signature.name})" in text for text in headers)
    return f"{signature.name}Op" if taken else signature.name


def _render(op: str, schemas: list[Schema], is_pointwise: bool) -> dict[Path, bytes]:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    names = {
        "op": op,
        "Op": "".join(word[:1].upper() + word[1:] for word in op.split("_")),
        "kind": "pointwise" if is_pointwise else "general",
    }
    parameters = [parameter for schema in schemas for parameter in schema.parameters]
    inputs = list(dict.fromkeys(name for schema in schemas for name in schema.inputs))
    scalars = list(dict.fromkeys(p.name for p in parameters if p.type == "Scalar"))
    # Rising Scalars are valid for most ops, bounds included, and the benchmark has a dim 1.
    timed = {name: number for number, name in enumerate(scalars, 2) if name not in inputs}
    timed |= {p.name: 1 for p in parameters if p.type == "int" and p.default is None}
    facts = {
        "schemas": schemas,
        "signatures": signatures_of(op, schemas),
        "th_name": _th_name,
        "forms": {schema.form for schema in schemas},
        "inputs": inputs,
        "scalars": scalars,
        "timed_arguments": ", ".join(f"{name}: {number}" for name, number in timed.items()),
    }
    return {
        Path(path.format(**names)): templates.get_template(f"{source.format(**names)}.jinja")
        .render(names | facts)
        .encode()
        for path, source in _TEMPLATES.items()
    }
