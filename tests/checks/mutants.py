"""Plants each bug of mutants.txt in a copy of the tree, and fails unless make test notices it."""

import argparse
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


class Mutant(NamedTuple):
    path: str
    effect: str
    right: str
    wrong: str

    def __str__(self):
        return f"{self.path}: {self.effect}"


def read_mutants():
    text = (HERE / "mutants.txt").read_text()
    mutants = [Mutant(*row) for row in re.findall(r"(?m)^(\w\S+) (.*)\n- (.*)\n\+ (.*)$", text)]
    if len(mutants) != text.count("\n\n"):
        sys.exit("an entry of mutants.txt is malformed")
    stale = [str(m) for m in mutants if (ROOT / m.path).read_text().count(m.right) != 1]
    if stale:
        sys.exit("\n  ".join(["the text to replace does not stand exactly once in", *stale]))
    return mutants


def copy_tree(copy):
    """The copy's own build folder stays, and with it the time that each test took."""
    for name in ("docs", "plots", "runtime", "scenarios", "sim", "tests"):
        shutil.rmtree(copy / name, ignore_errors=True)
        shutil.copytree(ROOT / name, copy / name)
    for file in (ROOT / "Makefile", *ROOT.glob("*.md")):
        shutil.copy2(file, copy)
    # Their objects may still hold a bug from the last time.
    for mutant in read_mutants():
        (copy / mutant.path).touch()


def first_failure(copy):
    """Gives the name of the first test that fails, or None."""
    done = subprocess.run(
        ["make", "-C", copy, "test", "BUILD=build", "WERROR=", "TEST_FLAGS=--fail-fast"],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    failure = re.search(r"(?m)^FAIL  (\S+)", done.stdout)
    if done.returncode != 0 and not failure:
        sys.exit(f"{done.stdout}{done.stderr}make failed, but no test did")
    return failure and failure[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("copy", type=Path, help="the folder to work in")
    parser.add_argument("words", nargs="*", help="plant only the bugs that mention one of these")
    options = parser.parse_args()
    mutants = [m for m in read_mutants() if any(word in str(m) for word in options.words or [""])]
    if not mutants:
        parser.error("no bug mentions such a word")

    copy_tree(options.copy)
    if failure := first_failure(options.copy):
        sys.exit(f"{failure} fails with no bug planted")
    survivors = 0
    for mutant in mutants:
        began = time.monotonic()
        file = options.copy / mutant.path
        text = file.read_text()
        try:
            file.write_text(text.replace(mutant.right, mutant.wrong))
            failure = first_failure(options.copy)
        finally:
            file.write_text(text)
        survivors += not failure
        found = f"CAUGHT    {mutant}\n          by {failure}" if failure else f"SURVIVED  {mutant}"
        print(f"{found} ({time.monotonic() - began:.0f} s)", flush=True)
    print(f"{len(mutants) - survivors} caught, {survivors} survived")
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
