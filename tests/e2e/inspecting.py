"""What the tests of inspect share: copies of fixtures, ways to damage them, and verdicts."""

import json
import os
import pickle
import shutil
import struct
import zipfile

from harness import ROOT, Case

FIXTURES = ROOT / "tests/fixtures/inspect"
FRAMEWORKS = FIXTURES / "frameworks"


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


class SystemCase(InspectCase):
    def path(self, name):
        path = self.dir / "run" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def start_over(self):
        shutil.rmtree(self.dir / "run", ignore_errors=True)

    def save(self, name, state):
        """As torch.save lays out a state without tensors."""
        with zipfile.ZipFile(self.path(name), "w") as archive:
            archive.writestr(zipfile.ZipInfo("archive/data.pkl"), pickle.dumps(state, 2))
            archive.writestr(zipfile.ZipInfo("archive/version"), "3\n")

    def weights(self, name, value):
        header = json.dumps({"w": {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]}})
        values = struct.pack("<4f", 0, 0, 0, value)
        self.path(name).write_bytes(struct.pack("<Q", len(header)) + header.encode() + values)

    def check(self, resume, safe, blamed=None, folder="run"):
        """`blamed` has the kind of problem of every file that has one."""
        report = self.inspect(folder, status=int(bool(blamed)))
        problems = report["problems"] + [p for c in report["checkpoints"] for p in c["problems"]]
        self.assertEqual({p["file"]: p["kind"] for p in problems}, blamed or {})
        self.assertEqual((report["resume_checkpoint"], report["safe_checkpoint"]), (resume, safe))
        return report

    def steps(self, report):
        return [(c["name"], c["step"]) for c in report["checkpoints"]]
