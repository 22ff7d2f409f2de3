"""What `run`, `plot` and `init` say of a real job. scenarios/jobs has the verdict for each bug."""

import csv
import json
import shutil

from harness import ROOT, Case

TRAINER = ROOT / "scenarios/jobs/train.py"
CRASH = "launches: [{faults: [{kill: all, after_save: 2}]}, {}]\n"

# Keeps one number in a file for each step. Each test puts in its own way to train or to resume.
SHELL_TRAINER = """
mkdir -p "$1" && cd "$1" || exit
step=0 weight=7
for saved in step-*; do [ -f "$saved" ] && read -r step weight <"$saved"; done
{resumed}
while [ "$step" -lt 4 ]; do
    step=$((step + 1)) weight=$(({update}))
    echo "$step $weight" >draft && mv draft "step-$step"
done
"""

# As TensorFlow's Saver does, it lists the saves of this launch alone, and tries only the newest.
LISTING_TRAINER = """
cd "$1" || exit
step=0 weight=7 all=
if [ -f list ]; then
    IFS='"' read -r _ newest _ <list
    read -r step weight <"$newest.data" || exit
fi
while [ "$step" -lt 4 ]; do
    step=$((step + 1)) weight=$(((weight * 31 + step) % 1009))
    echo "$step $weight" >"model-$step.data"
    all="$all $PWD/model-$step"
    printf 'newest: "%s"\\nall: %200s\\n' "$PWD/model-$step" "$all" >draft && mv draft list
done
"""


class RealCase(Case):
    def setUp(self):
        super().setUp()
        shutil.copy(TRAINER, self.dir)

    def scenario(self, job, rest=CRASH):
        return self.write("s.yaml", f"job: {json.dumps(job)}\n{rest}")

    def shell_job(self, resumed="", update="(weight * 31 + step) % 1009"):
        self.write("t.sh", SHELL_TRAINER.format(resumed=resumed, update=update))
        return "sh t.sh {dir}"


class Reports(RealCase):
    def test_a_divergence_names_the_lost_state_in_every_form(self):
        path = self.scenario("python3 train.py {dir} --bug forgets-schedule")
        result = self.json("run", path, "--junit", "out.xml", status=1)
        (violation,) = result["violations"]
        self.assertEqual(
            [violation[key] for key in ("invariant", "launch", "save", "parts")],
            ["equivalent", 2, 3, ["trainer.json/scheduler/position"]],
        )
        self.assertEqual([each["resumed_from_save"] for each in result["launches"]], [None, 2])
        self.assertEqual([each["saves"] for each in result["launches"]], [[1, 2], [3, 4]])
        self.assertIn("does not restore scheduler/position", (self.dir / "out.xml").read_text())

    def test_a_hang_shows_the_wait_and_the_last_lines(self):
        job = self.shell_job('[ "$step" = 2 ] && [ -e lock ] && echo locked out >&2 && sleep 600')
        script = (self.dir / "t.sh").read_text()
        self.write("t.sh", script.replace("while", ": >lock; while") + "rm lock")
        text = self.ckptsim("run", self.scenario(job, CRASH + "watchdog: 2s"), status=1).stdout
        self.assertRegex(text, r"launch 2 hangs.*\[progress\]")
        self.assertIn("| locked out", text)
        self.assertRegex(text, "worker/0: .*sleep")

    def test_a_failure_shows_the_error_and_not_the_frames_that_it_quotes(self):
        frames = ['  File "t.py", line 3, in load', "    restore()"] * 6
        lines = ["a.NotFoundError: cannot restore", "Defined at:", *frames, "shard 1 is missing"]
        self.write("stderr", "\n".join([*lines, "Original stack trace:", *frames]))
        scenario = self.scenario("cat stderr >&2; exit 1", "expect: {outcome: failed}")
        (launch,) = self.json("run", scenario, status=None)["launches"]
        self.assertTrue(launch["error"].endswith("cannot restore\nshard 1 is missing"), launch)

    def test_a_job_that_a_fault_stops_is_restarted_though_the_scenario_ends(self):
        path = self.scenario(
            "python3 train.py {dir} --bug deletes-first",
            "launches: [{faults: [{disk_full: all, in_save: 3}]}]\nexpect: {outcome: failed}",
        )
        text = self.ckptsim("run", path, status=1).stdout
        self.assertRegex(text, r"a restart after launch 1 starts over: save 2 .*\[durable\]")

    def test_refusing_is_right_only_if_nothing_was_changed(self):
        job = self.shell_job('[ "$step" = 2 ] && rm step-2 && exit 1')
        path = self.scenario(job, CRASH.replace("{}", "{may_refuse: true}"))
        self.assertIn("has changed run/step-2", self.ckptsim("run", path, status=1).stdout)

    def test_a_warm_start_names_the_counter_that_came_along(self):
        path = self.scenario(
            "python3 train.py {dir} --init-from {from} --bug warm-keeps-schedule",
            "launches: [{job: 'python3 train.py {dir}', checkpoint: {dir: a}}, "
            "{start: warm, from: [{dir: a}]}]\nexpect: {saved: {trainer.json/step: 4}}",
        )
        text = self.ckptsim("run", path, status=1).stdout
        self.assertIn("scheduler/position is 15 after 3 steps: it continues from the source", text)
        self.assertIn("trainer.json/step is 3 in the first save (step-0003), but 4 was", text)

    def test_a_restarted_role_must_resume_from_the_newest_save(self):
        rest = "launches: [{faults: [{kill: worker/0, after_save: 3}]}]\nrestart_delay: 1ms"
        self.ckptsim("run", self.scenario(self.shell_job(), rest))
        job = self.shell_job('[ "$step" = 3 ] && read -r step weight <step-1')
        text = self.ckptsim("run", self.scenario(job, rest), status=1).stdout
        self.assertRegex(text, r"makes save 2 .* again .*\[newest\]")

    def test_a_warm_start_from_one_named_checkpoint_is_judged(self):
        for name, loads, violated in (("step-1", "weight", []), ("step-4", "unused", ["roundtrip"])):
            job = self.shell_job(f'[ "$step$2" = "0$2" ] && [ -n "$2" ] && read -r _ {loads} <"$2"')
            warm = f"{{start: warm, from: [{{dir: a}}], job: '{job} {{from}}/{name}'}}"
            path = self.scenario(job, f"launches: [{{checkpoint: {{dir: a}}}}, {warm}]")
            result = self.json("run", path, status=len(violated))
            self.assertEqual([each["invariant"] for each in result["violations"]], violated)

    def test_a_list_of_saves_that_a_resume_begins_again_is_no_divergence(self):
        self.write("t.sh", LISTING_TRAINER)
        result = self.json("run", self.scenario("sh t.sh {dir}"))
        self.assertIn("a restart from there is not affected", result["launches"][1]["warnings"][0])
        damage = "{before: [{damage: remove, save: 2, file: '*.data'}]}"
        path = self.scenario("sh t.sh {dir}", CRASH.replace("{}", damage))
        self.assertIn("although save 1 (model-1.data)", self.ckptsim("run", path, status=1).stdout)


class NoFalsePass(RealCase):
    def fails_with(self, job, rest, cause):
        result = self.json("run", self.scenario(job, rest), status=1)
        self.assertEqual(result["violations"], [])
        self.assertIn(cause, result["unmet"][0])
        self.assertTrue(any(gap.startswith("equivalent") for gap in result["unjudged"]))

    def test_checkpoints_outside_the_folder(self):
        job = self.shell_job().replace("{dir}", "elsewhere")
        self.fails_with(job, "launches: [{}, {}]", "saves no checkpoint in {dir}")

    def test_saves_without_weights(self):
        self.fails_with(self.shell_job(update="7"), CRASH, "nothing in its saves changes")

    def test_weights_that_differ_from_run_to_run(self):
        job = self.shell_job(update="$(od -An -N4 -tu4 /dev/urandom)")
        self.fails_with(job, CRASH, "different weights")

    def test_a_job_that_always_fails_does_not_count_as_refusing(self):
        self.fails_with("echo no module >&2; exit 1", "launches: [{may_refuse: true}]", "no module")

    def test_one_launch_is_compared_with_another_run(self):
        self.ckptsim("run", self.scenario(self.shell_job(), ""))
        job = self.shell_job(update="$(od -An -N4 -tu4 /dev/urandom)")
        self.fails_with(job, "", "different weights")


class Plot(RealCase):
    def test_the_timeline_has_the_saves_the_kill_and_the_reads(self):
        if not shutil.which("gnuplot"):
            self.skipTest("gnuplot is not installed")
        self.ckptsim("plot", self.scenario(self.shell_job()), "--out", "figures")
        with (self.dir / "figures/timeline.tsv").open() as table:
            rows = list(csv.DictReader(table, delimiter="\t"))
        rows.sort(key=lambda row: float(row["from"]))
        shown = [row["activity"] for row in rows if row["activity"] in ("save", "kill")]
        self.assertEqual(shown, ["save", "save", "kill", "save", "save"])
        self.assertIn("restore", [row["activity"] for row in rows])


class Init(RealCase):
    def test_the_suite_fails_where_the_trainer_is_broken(self):
        self.ckptsim("init", "--job", "python3 train.py {dir} --bug no-fallback")
        only = "only={case: [crash, missing_shard]}"
        results = self.json_lines("run", "suite.yaml", "--set", only, status=1)
        self.assertEqual([result["pass"] for result in results], [True, False])

    def test_a_correct_trainer_passes_and_its_command_stays_text(self):
        note = "a: b # 'c' \"d\" \\ %s *e &f\n- g\t\u00e9"
        job = self.shell_job() + " && cat >note <<'END'\n" + note + "\nEND"
        self.ckptsim("init", "--job", job)
        self.assertIn("9 passed, 0 failed", self.ckptsim("run", "suite.yaml", "-j1").stdout)
        self.assertEqual((self.dir / "note").read_text(), note + "\n")

    def test_a_command_without_the_folder_is_refused(self):
        self.assertIn("{dir}", self.ckptsim("init", "--job", "train", status=2).stderr)
        self.assertFalse((self.dir / "suite.yaml").exists())
