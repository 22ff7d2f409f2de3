"""What the tests of inspect share: copies of fixtures, ways to damage them, and verdicts."""

import os
import shutil

from harness import ROOT, Case

FIXTURES = ROOT / "tests/fixtures/inspect"


def flip(path, at=-1):
    content = bytearray(path.read_bytes())
    content[at] ^= 0x10
    path.write_bytes(content)


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


def empty(path):
    os.truncate(path, 0)


def zero(path):
    path.write_bytes(bytes(path.stat().st_size))


def remove(path):
    path.unlink()


def kinds(problems):
    return [problem["kind"] for problem in problems]


class InspectCase(Case):
    def copy(self, fixture):
        """A fresh copy, in place of any earlier one."""
        folder = self.dir / "copy"
        shutil.rmtree(folder, ignore_errors=True)
        return shutil.copytree(FIXTURES / fixture, folder)

    def inspect(self, *args, status=0):
        return self.json("inspect", *args, status=status)

    def verdicts(self, report):
        """Each checkpoint's step, and the kinds of its problems."""
        for checkpoint in report["checkpoints"]:
            self.assertEqual(checkpoint["intact"], not checkpoint["problems"])
        return {c["step"]: kinds(c["problems"]) for c in report["checkpoints"]}

    def expect(self, folder, verdicts, resume, safe, own=()):
        """`own` are the kinds of the folder's own problems."""
        report = self.inspect(folder, status=int(any(verdicts.values()) or bool(own)))
        self.assertEqual(self.verdicts(report), verdicts)
        self.assertEqual(kinds(report["problems"]), list(own))
        self.assertEqual((report["resume_from"], report["safe_from"]), (resume, safe))
        return report

    def tensors(self, path):
        """The newest checkpoint's, by name."""
        listed = self.inspect(path, "--tensors")["checkpoints"][-1]["tensors"]
        return {t["name"]: (t["dtype"], t["shape"], t["version"]) for t in listed}

    def differences(self, first, second, status):
        report = self.inspect(first, "--diff", second, status=status)
        return {found["name"]: found["kind"] for found in report["differences"]}
