"""Plants each bug of mutants.txt in a copy of the tree, and fails unless make test notices it."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
# Set in the copy, where the test that the list fits the code would otherwise catch every bug.
PLANTED = "CKPTSIM_BUG_PLANTED"


class Mutant(NamedTuple):
    path: str
    effect: str
    right: str
    wrong: str
    likely_tests: str

    def __str__(self):
        return f"{self.path}: {self.effect}"


def read_mutants():
    text = (HERE / "mutants.txt").read_text()
    entries = re.findall(r"(?m)^(\w\S+) (.*)\n- (.*)\n\+ (.*)(?:\n\? (.*))?$", text)
    mutants = [Mutant(*entry) for entry in entries]
    if len(mutants) != text.count("\n\n"):
        sys.exit("an entry of mutants.txt is malformed")
    return mutants


def why_stale(mutant, root):
    """Gives the reason why the bug cannot be planted in that tree, or None."""
    file = root / mutant.path
    if not file.is_file():
        problem = "there is no such file"
    elif (count := file.read_text().count(mutant.right)) != 1:
        problem = f"the text to replace stands there {count} times, not once"
    else:
        return "its replacement changes nothing" if mutant.right == mutant.wrong else None
    holders = [
        str(other.relative_to(root))
        for other in sorted([*root.glob("runtime/**/*.[ch]"), *root.glob("sim/**/*.[ch]")])
        if other != file and mutant.right in other.read_text()
    ]
    return problem + (f"; the text is in {', '.join(holders)}" if holders else "")


def stale_entries(mutants, root=ROOT):
    return [f"{mutant}: {why}" for mutant in mutants if (why := why_stale(mutant, root))]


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


def first_failure(copy, *settings):
    """Gives the name of the first test that fails, or None."""
    done = subprocess.run(
        ["make", "-C", copy, "test", "BUILD=build", "WERROR=", "TEST_FLAGS=-x", *settings],
        env={**os.environ, PLANTED: "1"},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    failure = re.search(r"(?m)^FAIL  (\S+)", done.stdout)
    if done.returncode != 0 and not failure:
        sys.exit(f"{done.stdout}{done.stderr}make failed, but no test did")
    return failure and failure[1]


def plant(copy, mutant):
    file = copy / mutant.path
    text = file.read_text()
    try:
        file.write_text(text.replace(mutant.right, mutant.wrong))
        likely = mutant.likely_tests and first_failure(copy, f"ONLY={mutant.likely_tests}")
        return likely or first_failure(copy)
    finally:
        file.write_text(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("copy", type=Path, help="the folder to work in")
    parser.add_argument("words", nargs="*", help="plant only the bugs that mention one of these")
    options = parser.parse_args()
    if stale := stale_entries(read_mutants()):
        sys.exit("\n  ".join(["these entries of mutants.txt no longer fit the code:", *stale]))
    mutants = [m for m in read_mutants() if any(word in str(m) for word in options.words or [""])]
    if not mutants:
        parser.error("no bug mentions such a word")

    copy_tree(options.copy)
    catchers = []
    for mutant in mutants:
        began = time.monotonic()
        failure = plant(options.copy, mutant)
        catchers += [failure] if failure else []
        found = f"CAUGHT    {mutant}\n          by {failure}" if failure else f"SURVIVED  {mutant}"
        print(f"{found} ({time.monotonic() - began:.0f} s)", flush=True)
    if catchers and (failure := first_failure(options.copy, f"ONLY={' '.join(catchers)}")):
        sys.exit(f"{failure} fails with no bug planted, so it caught nothing")
    print(f"{len(catchers)} caught, {len(mutants) - len(catchers)} survived")
    return 0 if len(catchers) == len(mutants) else 1


if __name__ == "__main__":
    sys.exit(main())
