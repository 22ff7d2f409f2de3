"""The list of bugs that `make mutants` plants still fits the code and the tests."""

import os
import subprocess
import sys
import unittest

from harness import ROOT, Case

sys.path.insert(0, str(ROOT / "tests/checks"))
from mutants import PLANTED, Mutant, read_mutants, stale_entries


class Mutants(Case):
    @unittest.skipIf(PLANTED in os.environ, "a planted bug has replaced its own text")
    def test_every_bug_can_be_planted(self):
        stale = stale_entries(read_mutants())
        if stale:
            self.fail("\n".join(["tests/checks/mutants.txt no longer fits the code:", *stale]))

    def test_every_test_that_an_entry_names_exists(self):
        parts = subprocess.check_output([sys.executable, ROOT / "tests/run.py", "--list"], text=True)
        words = {word for mutant in read_mutants() for word in mutant.likely_tests.split()}
        self.assertEqual([word for word in sorted(words) if word not in parts], [])

    def test_an_entry_that_does_not_fit_is_named_with_the_reason(self):
        self.write("sim/new/a.c", "x < 1; y; y;")
        self.write("sim/b.c", "")
        self.assertEqual(stale_entries([Mutant("sim/new/a.c", "", "x <", "x >", "")], self.dir), [])
        for path, right, reason in [
            ("sim/a.c", "x <", "there is no such file; the text is in sim/new/a.c"),
            ("sim/b.c", "x <", "0 times, not once; the text is in sim/new/a.c"),
            ("sim/new/a.c", "y;", "2 times, not once"),
            ("sim/new/a.c", "1", "changes nothing"),
        ]:
            (line,) = stale_entries([Mutant(path, "a bug", right, "1", "")], self.dir)
            self.assertRegex(line, f"^{path}: a bug: .*{reason}$")
