import runpy

from atenport._ports.manifest.workspace import BUNDLED

SPECS = runpy.run_path(str(BUNDLED / "ported/arithmetic/spec.py"))["SPECS"]
