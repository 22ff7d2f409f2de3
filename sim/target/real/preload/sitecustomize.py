"""Python runs this at start-up, since the tracer puts its folder first on PYTHONPATH.

It takes back all that the tracer set, and runs the installation's own sitecustomize, whatever
Python's version is.
"""

import os
import sys

folder = os.path.dirname(__file__)
mode = os.environ.pop("CKPTSIM_PRELOAD", "")
order = os.environ.pop("CKPTSIM_SET_ORDER", "").split()
is_supported = sys.version_info[:2] >= (3, 8)
hook = None
if is_supported and (mode or "reversed" in order):
    # Whatever the user has set, it is compiled only once: its bytecode stays in our folder.
    writes_none = sys.dont_write_bytecode
    sys.dont_write_bytecode = writes_none and sys.pycache_prefix is not None
    hook = __import__("ckptsim_hook")
    sys.dont_write_bytecode = writes_none
sys.path[:] = [entry for entry in sys.path if entry != folder]
given = os.environ.pop("PYTHONPATH", "")[len(folder) + 1 :]
if given:
    os.environ["PYTHONPATH"] = given
if "seeded" in order:
    os.environ.pop("PYTHONHASHSEED", None)
if "seeded" in order and not is_supported:
    # Its sets cannot be reversed, and Python 2 has no seed by default. An empty one is the default.
    os.environ["PYTHONHASHSEED"] = ""
    with open("/proc/self/cmdline", "rb") as file:
        os.execv(sys.executable, file.read().split(b"\0")[:-1])

this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", this)
if hook:
    hook.start(folder, mode, order)
