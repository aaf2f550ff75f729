import runpy

from atenport._base.files import BUNDLED

SPECS = runpy.run_path(str(BUNDLED / "ported/arithmetic/spec.py"))["SPECS"]
