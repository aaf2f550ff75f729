import runpy

from atenport._base.files import BUNDLED

SPECS = {
    name: spec
    for family in ("arithmetic", "triangular")
    for name, spec in runpy.run_path(str(BUNDLED / "ported" / family / "spec.py"))["SPECS"].items()
}
