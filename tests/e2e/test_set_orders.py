"""A resume that goes wrong for only some orders of a Python set is found, cold and forked alike."""

import functools
import itertools
import json
import os
import subprocess

from harness import PYTHON, ROOT, Case

# As an optimizer's state is, the momenta are saved by position.
TRAINER = """import json, os, sys
import slow
names = {names}
path, step, weights = sys.argv[1] + "/last.json", 0, [0.5, 1.5]
momenta = [0.0, 0.0]
if os.path.exists(path):
    step, weights, momenta = json.load(open(path)).values()
while step < 3:
    step += 1
    for place, name in enumerate(names):
        group = sorted(names).index(name)
        momenta[place] = 0.9 * momenta[place] + 0.1 * weights[group]
        weights[group] -= momenta[place]
    with open(path + ".tmp", "w") as file:
        json.dump({{"step": step, "weights": weights, "momenta": momenta}}, file)
    os.replace(path + ".tmp", path)
"""

PAIRS = [(f"decay{number}", f"plain{number}") for number in range(256)]


@functools.cache
def orders(seed):
    script = f"print(*(next(iter({{a, b}})) == a for a, b in {PAIRS}))"
    environment = {**os.environ, "PYTHONHASHSEED": str(seed)}
    return subprocess.check_output([PYTHON, "-c", script], env=environment).split()


def names_that_swap_at(seed):
    """A set whose order is the same for every seed from 1 up to this one, and then another."""
    for pair, *firsts in zip(PAIRS, *map(orders, range(1, seed + 1))):
        if firsts[-1] not in firsts[:-1]:
            return "{%r, %r}" % pair
    raise LookupError(seed)


class SetOrders(Case):
    def job(self, names, import_seconds=0):
        self.write("site-packages/slow.py", f"import time\ntime.sleep({import_seconds})")
        self.write("train.py", TRAINER.format(names=names))
        self.env = {"PYTHONPATH": str(self.dir / "site-packages")}

    def crashtest(self, *options, status, launcher=()):
        command = *launcher, PYTHON, "train.py", "{dir}"
        done = self.ckptsim(
            *("crashtest", "--json", "--faults=kill", *options, "--", *command),
            env=self.env,
            status=status,
        )
        self.assertEqual(done.stderr, "")
        return json.loads(done.stdout)

    def test_the_seed_that_fails_is_found_and_repeated(self):
        for seed, (options, seconds) in itertools.product((2, 5), [([], 0.25), (["--cold"], 0)]):
            with self.subTest(seed=seed, options=options):
                self.job(f"list({names_that_swap_at(seed)})", seconds)
                (finding,) = self.crashtest(*options, status=1)["findings"]
                self.assertEqual((finding["verdict"], finding["flaky"]), ("diverged", False))
                self.assertIn(f"PYTHONHASHSEED=1, resumed with {seed}", finding["details"][-1])
                scenario = self.dir / finding["scenario"]
                script = scenario.with_name("resume.sh").read_text()
                self.assertIn(f"export PYTHONHASHSEED={seed}\n", script)
                self.assertIn(f"hash_seed: {seed}", scenario.read_text())

    def test_the_scenario_of_a_finding_fails_until_the_set_is_sorted(self):
        self.job(names_that_swap_at(4))
        (finding,) = self.crashtest("--quick", status=1)["findings"]
        said = self.ckptsim("run", finding["scenario"], env=self.env, status=1).stdout
        self.assertIn("equivalent", said)
        self.job(f"sorted({names_that_swap_at(4)})")
        self.ckptsim("run", finding["scenario"], env=self.env)
        report = self.crashtest(status=0)
        self.assertEqual((report["complete"], report["reruns"]), (True, 0))

    def test_a_scenario_finds_the_seed_by_itself(self):
        launches = "[{faults: [{kill: all, after_save: 1}]}, {}]"
        path = self.write("s.yaml", f"job: python3 train.py {{dir}}\nlaunches: {launches}\n")
        for seed, seconds in (2, 0), (4, 0), (4, 0.25):
            with self.subTest(seed=seed, seconds=seconds):
                self.job(names_that_swap_at(seed), seconds)
                verdict = self.json("run", path, env=self.env, status=1)
                self.assertEqual([it["invariant"] for it in verdict["violations"]], ["equivalent"])

    def test_a_seed_that_the_job_fixes_is_kept(self):
        self.job(names_that_swap_at(2))
        launcher = "sh", "-c", 'PYTHONHASHSEED=${PYTHONHASHSEED:-0} exec "$@"', "sh"
        self.assertEqual(self.crashtest("--quick", launcher=launcher, status=0)["reruns"], 0)
        self.env["PYTHONHASHSEED"] = "7"
        self.assertEqual(self.crashtest("--quick", status=0)["reruns"], 0)

    def test_the_job_does_not_see_our_seed(self):
        self.job("['a', 'b']\nassert not [n for n in os.environ if 'SEED' in n or 'ORDER' in n]")
        for flags in [], ["-S"], ["-Wignore", "-X", "utf8", "-BS"]:
            command = "env", "-i", "PYTHONPATH=site-packages", PYTHON, *flags, "train.py"
            self.ckptsim("crashtest", "--quick", "--faults=kill", "--", *command, "{dir}")

    def test_an_order_that_no_seed_gives_is_no_finding(self):
        self.job("['a', 'b']\nassert 'wrapper' in repr(set.__iter__)")
        report = self.crashtest("--quick", status=0)
        self.assertIn("but with no hash seed that was tried", "".join(report["unchecked"]))

    def test_only_what_can_differ_between_processes_is_reversed(self):
        script = """import sys, ckptsim_sets
def listed(members):
    extended = []
    extended.extend(members)
    return [list(members), extended, [*iter(members)], list(tuple(members))]
varying = [{"a", "b", "c"}, frozenset([(1, "a"), (2, "b")]), {object(), object()}]
steady, names = [{3, 1, 2}, {(1, 2.5), (3, 4)}], {"a", "b"}
before, last, number = [*map(listed, varying + steady)], list(names)[-1], hash("a")
is_seeded = sys.argv[1] == "seeded"
ckptsim_sets.reverse(is_seeded)
for members, old in zip(varying + steady, before):
    varies = members in (varying if is_seeded else varying[2:])
    assert listed(members) == [each[::-1] if varies else each for each in old], members
assert (names.pop() == last, hash("a") != number, hash(5)) == (is_seeded, is_seeded, 5)
"""
        for seed in "seeded", "fixed":
            command = PYTHON, "-B", "-c", script, seed
            subprocess.run(command, cwd=ROOT / "sim/target/real/preload", check=True)
