"""What every end-to-end test needs: the binary under test and a folder of its own."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import unittest
import venv
import zlib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CKPTSIM = Path(os.environ.get("CKPTSIM", ROOT / "build/ckptsim")).resolve()
BUILD = CKPTSIM.parent


def bare_python():
    """This Python without its installed packages, for the jobs and plug-ins under test.

    A version manager's script, or the packages' start-up hooks, cost more than such a job does.
    """
    real = os.path.realpath(sys.executable)
    folder = BUILD / f"python-{zlib.crc32(os.fsencode(real)):08x}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=BUILD) as parent, contextlib.suppress(OSError):
            venv.create(f"{parent}/new", symlinks=True)
            os.rename(f"{parent}/new", folder)  # another test may have been quicker
    return str(folder / "bin/python3")


PYTHON = bare_python()
os.environ["PATH"] = os.path.dirname(PYTHON) + os.pathsep + os.environ["PATH"]
# In any other locale, each tool of a traced shell script first looks for some twenty files.
os.environ["LC_ALL"] = "C"


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="ckptsim-test-")
        self.addCleanup(folder.cleanup)
        self.dir = Path(folder.name)

    def write(self, name, text):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def ckptsim(self, *args, status=0, env=None, timeout=120, **options):
        """Runs the binary in the test's folder and requires its exit status (None: any)."""
        options.setdefault("cwd", self.dir)
        done = subprocess.run(
            [CKPTSIM, *map(str, args)],
            capture_output=True,
            text=True,
            errors="replace",
            env={**os.environ, **(env or {})},
            timeout=timeout,
            check=False,
            **options,
        )
        if status is not None:
            self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def json_lines(self, command, *args, **options):
        output = self.ckptsim(command, "--json", *args, **options).stdout
        return [json.loads(line) for line in output.splitlines()]

    def json(self, command, *args, **options):
        (only,) = self.json_lines(command, *args, **options)
        return only
