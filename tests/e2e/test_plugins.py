import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness import CKPTSIM, ROOT, Case

EXAMPLES = ROOT / "scenarios/plugins"
SUITE = EXAMPLES / "version-reset.yaml"
LOADING = ("warm", "warm_at_0", "resume")
RIGHT_STEP = 'q["checkpoint_step"] if q["start"] == "resume" else q["start_step"]'
SMALL = "cluster: {ps: 1, workers: 1, evaluator: false}\ntrain: {steps: 2}\n"
LIBRARY = """
#include <ckptsim_plugin.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
static int rebase(const struct ckptsim_rebase_query *q, struct ckptsim_rebase_answer *a) { %s }
%s
"""
EXPORT = "const struct ckptsim_plugin ckptsim_plugin = {CKPTSIM_PLUGIN_ABI, .rebase = rebase};"


class PluginCase(Case):
    def compile(self, source, *flags):
        include = ROOT / "runtime/include"
        command = ["cc", "-shared", "-fPIC", f"-I{include}", "-o", "policy.so", source, *flags]
        subprocess.run(command, cwd=self.dir, check=True)
        return "./policy.so"

    def library(self, body, rest=EXPORT):
        return self.compile(self.write("policy.c", LIBRARY % (body, rest)))


class RebaseInputs(PluginCase):
    def test_they_hold_when_a_plugin_replaces_rebase(self):
        plugin = self.compile(EXAMPLES / "example.c")
        scenario = self.write(
            "job.yaml",
            """
cluster: {ps: 1, workers: 1, evaluator: false}
train: {steps: 6, samples: 32}
checkpoint: {every: 2}
launches:
  - checkpoint: {dir: pretrain}
  - {start: warm, from: [{dir: pretrain}], faults: [{kill: all, after_step: 5}]}
  - {start: resume, from: [{dir: pretrain}]}
matrix:
  input:
    none:
    offsets: {protocol.offsets: {step: 1, schedule: 1, data: 4, versions: 1}}
    restores_epoch: {protocol.restores_epoch: false}
    warm_restores: {protocol.warm_restores: [dense]}
    warm_keeps: {protocol.warm_keeps: [schedule]}
    resume_keeps_from: {protocol.resume_keeps_from: true}
""",
        )
        built_in, replaced = (
            [
                cell["trace_digest"]
                for cell in self.json_lines(
                    "run", scenario, f"--set=protocol.rebase={rebase}", status=1
                )
            ]
            for rebase in ("standard", plugin)
        )
        self.assertEqual(len(set(built_in)), 6)
        self.assertEqual(replaced, built_in)


class VersionResetSuite(PluginCase):
    def caught(self, plugin, status=1):
        """From each failing cell's (start, reset, saved) to its result."""
        settings = [f"protocol.rebase={plugin}", "only.new_params=one", "only.cluster.ps=1"]
        cells = self.json_lines("run", SUITE, *(f"--set={s}" for s in settings), status=status)
        self.assertEqual(len(cells), 51)
        return {
            tuple(cell["cell"][axis] for axis in ("start", "reset", "saved")): cell
            for cell in cells
            if not cell["pass"]
        }

    def test_the_c_example_passes(self):
        self.assertEqual(self.caught(self.compile(EXAMPLES / "example.c"), 0), {})

    def test_the_python_example_passes(self):
        self.assertEqual(self.caught("example.py:rebase", 0), {})

    def test_the_wrong_c_example_hangs_when_the_saved_version_is_above(self):
        failures = self.caught(self.compile(EXAMPLES / "example.c", "-DWRONG"))
        keeping = [("warm", "false"), ("resume", "false"), ("resume", "unset")]
        outcomes = {"below": "completed", "zero": "completed", "mixed": "completed", "above": "hang"}
        expected = {(*start, saved): outcomes[saved] for start in keeping for saved in outcomes}
        expected["warm_at_0", "false", "above"] = expected["warm", "false", "mixed"] = "hang"
        expected["resume_carried", "unset", "below"] = "completed"
        expected["resume_at_last", "unset", "below"] = "completed"
        self.assertEqual({labels: cell["outcome"] for labels, cell in failures.items()}, expected)

    def test_other_mistakes_are_caught(self):
        right = (EXAMPLES / "example.py").read_text()
        resumed = 'question["checkpoint_step"] if resuming else question["start_step"]'
        for old, new, cell in [
            ("if resuming else", 'if question["start"] != "fresh" else', "warm true below"),
            ("not reset else step", "not reset else 0", "fresh unset below"),
            ("not reset else step", "not reset else step * loaded", "warm false below"),
            ("reset = not resuming", "reset = True", "resume unset below"),
            ('"worker_version": version', '"worker_version": 0', "resume true below"),
            (resumed, 'question["start_step"] or question["checkpoint_step"]', "resume true at"),
            ('["start_step"]', '["start_step"] or 9', "warm_at_0 true above"),
            ("saved if", "(saved or step) if", "warm false zero"),
            ('"keep_values": loaded', '"keep_values": bool(saved)', "warm true zero"),
            ("saved if", 'question["params"]["user"] if', "resume unset mixed"),
        ]:
            with self.subTest(new):
                self.assertIn(old, right)
                self.write("wrong.py", right.replace(old, new))
                only = "only={{start: {}, reset: {}, saved: {}, new_params: one, cluster.ps: 1}}"
                settings = ["protocol.rebase=wrong.py:rebase", only.format(*cell.split())]
                result = self.json("run", SUITE, *(f"--set={s}" for s in settings), status=1)
                found = {each["invariant"] for each in result["violations"]}
                self.assertTrue(found & {"counters", "roundtrip"}, result)

    def policy(self, more=""):
        self.write("policy.py", f'def rebase(q):\n    return {{"step": {RIGHT_STEP}, {more}}}\n')
        return "policy.py:rebase"

    def test_an_answer_needs_only_the_step(self):
        self.assertEqual(self.caught(self.policy(), 0), {})
        step = "a->step = q->start == CKPTSIM_RESUME ? q->checkpoint_step : q->start_step; return 0;"
        self.assertEqual(self.caught(self.library(step), 0), {})

    def test_each_mistake_in_the_rest_of_the_answer_is_named(self):
        for more, start, cause in [
            ('"step": q["checkpoint_step"]', "warm_from_last", "starts at step 8, not 5"),
            ('"schedule_step": q["checkpoint_schedule_step"]', "warm", "schedule step 9, not 5"),
            ('"schedule_step": q["checkpoint_step"]', "resume_carried", "schedule step 5, not 4"),
            ('"data_position": 0', "resume", "data position 0, not 10"),
            ('"keep_optimizer": False', "warm_resume_twice", "the optimizer starts afresh"),
            ('"keep_optimizer": True', "warm", "does not carry the optimizer"),
            ('"keep_generator": False', "resume", "another state of the random generator"),
            ('"keep_generator": True', "auto_first", "does not carry the generator"),
            ('"step": q["start_step"]', "auto_again", "starts warm again"),
            ('"scheduler_step": 0', "warm", '"scheduler_step" is no key of the answer'),
            ('"data_position": -1', "warm", "between 0 and 2^40"),
            ('"params": {"user": {"ps_version": None}}', "warm", "ps_version -1"),
        ]:
            with self.subTest(more):
                only = f"only={{start: {start}, reset: unset, saved: below, new_params: none, cluster.ps: 1}}"
                settings = [f"--set=protocol.rebase={self.policy(more)}", f"--set={only}"]
                self.assertIn(cause, self.ckptsim("run", SUITE, *settings, status=1).stdout)

    def test_an_answer_may_keep_what_the_launch_carries(self):
        kept = '"schedule_step": q["checkpoint_schedule_step"], "keep_optimizer": q["start"] != "fresh"'
        settings = [f"protocol.rebase={self.policy(kept)}", "launches.2.carry=[schedule, optimizer]"]
        settings += ["only={reset: unset, saved: below, new_params: one, cluster.ps: 3}"]
        self.ckptsim("run", SUITE, *(f"--set={s}" for s in settings))

    def test_a_select_that_overlooks_the_own_folder_starts_warm_again(self):
        self.write("pick.py", "def select(q):\n    return {'order': [c['name'] for c in q['checkpoints'] if c['number'] == 9]}\n")
        only = "only={start: auto_again, new_params: none, cluster.ps: 1}"
        text = SUITE.read_text().replace("  admit: all", "  admit: all\n  select: pick.py:select")
        text = text.replace("protocol: {rebase: standard}", "protocol: {rebase: standard, select: highest}")
        done = self.ckptsim("run", self.write("suite.yaml", text), f"--set={only}", status=1)
        self.assertIn("starts warm again, although tuned/step-7 is intact", done.stdout)

    def test_the_suite_that_init_writes_needs_the_users_function(self):
        self.ckptsim("init", "--example", "version-reset")
        done = self.ckptsim("run", "version-reset.yaml", status=2)
        self.assertIn("rebase: policy.py:rebase", done.stderr)
        self.ckptsim("run", "version-reset.yaml", f"--set=protocol.rebase={self.policy()}", "--set=only.start=auto_again")

    def test_a_mistyped_name_does_not_find_an_example(self):
        self.ckptsim("run", SUITE, "--set", "protocol.rebase=policy.py:rebase", status=2)

    def test_the_wrong_python_example_loses_weights(self):
        failures = self.caught("example.py:wrong_rebase")
        self.assertEqual({labels[:2] for labels in failures}, {(start, "true") for start in LOADING})
        for cell in failures.values():
            self.assertIn("roundtrip", [violation["invariant"] for violation in cell["violations"]])


class GoingWrong(PluginCase):
    def assert_never_passes(self, plugin, cause, decision="rebase", status=1):
        """Not even in a scenario that expects the job to fail."""
        watchdog = "watchdog: 200ms\n" if "no answer" in cause else ""
        self.write("s.yaml", SMALL + watchdog + "matrix: {expect.outcome: [completed, failed]}")
        setting = f"protocol.{decision}={plugin}"
        done = self.ckptsim("run", "s.yaml", "--json", "--set", setting, status=status)
        cells = [json.loads(line) for line in done.stdout.splitlines()]
        self.assertEqual([cell["pass"] for cell in cells], [False, False] if status == 1 else [])
        self.assertIn(cause, done.stdout if status == 1 else done.stderr)

    def test_a_library_that_fails_when_asked(self):
        for body, cause in [
            ("return raise(SIGSEGV);", "crashed with signal 11"),
            ('puts("{}"); exit(0);', "exited with status 0"),
            ("for (;;);", "no answer within 200 ms"),
            ("return 5;", "it returned 5"),
            ("return 0;", "step -1 is not between"),
        ]:
            with self.subTest(body):
                self.assert_never_passes(self.library(body), cause)

    def test_a_library_that_does_not_load(self):
        for rest, cause in [
            (EXPORT.replace("CKPTSIM_PLUGIN_ABI", "99"), "built for plug-in ABI 99"),
            (EXPORT.replace(".rebase = rebase", "0"), "leaves .rebase NULL"),
            ("", "does not export"),
            ("__attribute__((constructor)) static void f(void) { abort(); }", "signal 6"),
        ]:
            with self.subTest(rest):
                self.assert_never_passes(self.library("return 0;", rest), cause, status=2)

    def test_a_python_function_that_fails(self):
        for body, cause in [
            ("1 / 0", "ZeroDivisionError: division by zero, at " + f"{self.dir}/p.py:2 in f"),
            ("pass", "f returned None, not a dict"),
            ("return {'step': {1}}", "holds a set"),
        ]:
            with self.subTest(body):
                self.write("p.py", f"def f(question):\n    {body}\n")
                self.assert_never_passes("p.py:f", cause)

    def test_no_decision_may_fail_unnoticed(self):
        for decision in ("select", "prune", "admit", "ready"):
            with self.subTest(decision):
                self.assert_never_passes("{command: [cat]}", f"the {decision} decision", decision)


class Serving(PluginCase):
    def test_the_documented_questions_and_answers_are_real(self):
        decoder, examples = json.JSONDecoder(), {}
        for block in re.findall(r"```json\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.S):
            question, end = decoder.raw_decode(block)
            examples[question["decision"]] = (question, json.loads(block[end:]))
        self.write("examples.json", json.dumps(examples))
        shutil.copy(EXAMPLES / "example.py", self.dir / "policy.py")
        self.write(
            "every.py",
            "import json, os, policy\n"
            "examples = json.load(open('examples.json'))\n"
            "print('imported')\n"
            "def decide(question):\n"
            "    kind = question['decision']\n"
            "    print('asked', kind), os.write(1, b'from C\\n')\n"
            "    assert question.keys() == examples[kind][0].keys()\n"
            "    names = [each['name'] for each in question.get('checkpoints', [])]\n"
            "    if kind == 'select': return {'order': names[::-1]}\n"
            "    if kind == 'prune': return {'remove': names[:-2]}\n"
            "    if kind == 'admit': return {'accept': True}\n"
            "    return policy.rebase(question) if kind == 'rebase' else examples[kind][1]\n",
        )
        scenario = {
            "protocol": dict.fromkeys(examples, "every:decide"),
            "launches": [{"faults": [{"kill": "ps/1", "after_step": 25}]}],
            "expect": {"checkpoints": [30, 40]},
            "matrix": {"seed": [1, 2]},
        }
        paths = [self.write(name, json.dumps(scenario)) for name in ("a.yaml", "b.yaml")]
        printed = self.ckptsim("run", *paths, cwd="/").stderr.splitlines()
        self.assertEqual(len(examples), 6)
        self.assertEqual(set(printed), {"imported", "from C", *(f"asked {e}" for e in examples)})
        self.assertEqual(printed.count("imported"), 1)

    def test_nothing_outlives_the_harness(self):
        # It leaves a process in a session of its own, and is busy when the signal comes.
        script = "setsid sleep 600 & read -r question; echo $PPID $$ $! >&2; sleep 600"
        self.write("s.yaml", SMALL + f"protocol: {{rebase: {{command: [sh, -c, '{script}']}}}}")
        for number in (signal.SIGKILL, signal.SIGINT):
            command = [CKPTSIM, "run", "s.yaml"]
            with subprocess.Popen(
                command, cwd=self.dir, stderr=subprocess.PIPE, start_new_session=True
            ) as harness:
                pids = harness.stderr.readline().split()
                self.assertEqual([running(pid) for pid in pids], [True] * 3)
                os.killpg(harness.pid, number)
                self.assertEqual(harness.wait(timeout=30), -number)
            deadline = time.monotonic() + 5
            while any(map(running, pids)) and time.monotonic() < deadline:
                time.sleep(0.01)
            self.assertEqual([running(pid) for pid in pids], [False] * 3)


def running(pid):
    try:
        return Path(f"/proc/{int(pid)}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
