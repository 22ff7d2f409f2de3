"""Python runs this at start-up, since the tracer puts its folder first on PYTHONPATH.

It takes that back, and runs the installation's own sitecustomize, whatever Python's version is.
"""

import os
import sys

folder = os.path.dirname(__file__)
hook = __import__("ckptsim_hook") if sys.version_info[:2] >= (3, 8) else None
mode = os.environ.pop("CKPTSIM_PRELOAD", "")
sys.path[:] = [entry for entry in sys.path if entry != folder]
given = os.environ.pop("PYTHONPATH", "")[len(folder) + 1 :]
if given:
    os.environ["PYTHONPATH"] = given

this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", this)
if hook:
    hook.start(folder, mode)
