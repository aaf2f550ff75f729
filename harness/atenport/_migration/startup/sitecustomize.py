"""Python imports this at start, in every process of a command that is being recorded."""

import importlib
import os
import sys
import traceback

_folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _folder]

# The installation's own sitecustomize still has to run.
_this = sys.modules.pop("sitecustomize")
try:
    importlib.import_module("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = _this

try:
    from atenport._migration.recorder import start
except ImportError as _error:
    print(f"atenport: {sys.executable} is not recorded: {_error}", file=sys.stderr)
else:
    try:
        start()
    except Exception:  # Python would go on, with a recorder that is half in place.
        traceback.print_exc()
        os._exit(1)
