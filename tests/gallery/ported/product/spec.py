import runpy

from atenport._manifest.workspace import BUNDLED

SPECS = runpy.run_path(str(BUNDLED / "ported/arithmetic/spec.py"))["SPECS"]
