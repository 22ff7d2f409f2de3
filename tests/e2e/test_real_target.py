"""The real target: how a job's roles are started, and where the faults strike them.

These tests read the trace and the kept folder. What the checks make of a run is tested elsewhere.
"""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from harness import BUILD, CKPTSIM, Case

# It uses only built-in modules, so that it starts at once. STYLE chooses how it saves.
TRAINER = r"""
import os, sys, time, _signal
out, style = sys.argv[1:3]
rank = os.environ.get("RANK", "0")

def put(path, text, sync=False):
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    data = text.encode()
    while data:
        data = data[os.writev(fd, [data[:3], data[3:]]):]
    if sync:
        os.fsync(fd)
    os.close(fd)

def save(name):
    text = f"{step} {weight!r} ".ljust(40, ".")
    if style == "same-name":
        put(f"{out}/last", text)
    elif style == "tmpdir":
        draft = f"{os.environ['TMPDIR']}/draft"
        put(draft, text)
        try:
            os.rename(draft, f"{out}/{name}-r0")
        except OSError as error:
            print("cannot move:", error.strerror)
            put(f"{out}/{name}-r0", text)
    else:
        draft = f"{out}/draft-{rank}" if style != "random" else f"{out}/t{'x' * step}"
        put(draft, text, sync=style != "unsynced")
        os.rename(draft, f"{out}/{name}-r{rank}")
        if style != "unsynced":
            os.fsync(os.open(out, os.O_RDONLY))

def leave(*_):
    save(f"step-{step}5")
    sys.exit(0)

step, weight = 0, 1.0
for name in sorted(n for n in os.listdir(out) if n.endswith((f"-r{rank}", "last")))[-1:]:
    words = open(f"{out}/{name}").read().split()
    step, weight = int(words[0]), float(words[1])
if style == "handler":
    _signal.signal(15, leave)
while step < 4:
    step, weight = step + 1, weight * -0.9
    print("step", step)
    with open(f"{out}/log-{rank}", "a") as log:
        log.write("x")
    save(f"step-{step}0")
    # Ranks meet once, so that none makes all its saves before another has begun.
    for peer in range(int(os.environ.get("WORLD_SIZE", 0)) if step == 1 else 0):
        while not os.path.exists(f"{out}/step-10-r{peer}"):
            time.sleep(0.001)
"""
PYTHON = f"{sys.executable} -SE -u"


def train(style="atomic"):
    return f"{PYTHON} train.py {{dir}} {style}"


class RealCase(Case):
    def run_job(self, job, faults=(), env=None, **keys):
        """Returns the trace without times, and leaves the storage in self.kept."""
        self.write("train.py", TRAINER)
        keys.setdefault("launches", [{"faults": list(faults)}])
        self.write("job.yaml", json.dumps({"job": job, **keys}))
        self.kept = self.dir / f"kept-{len(list(self.dir.glob('kept-*')))}"
        done = self.ckptsim("run", "job.yaml", "--keep", self.kept, status=None, env=env)
        self.assertIn(done.returncode, (0, 1), done.stdout + done.stderr)
        self.report = done.stdout
        lines = [line.split() for line in (self.kept / "trace.log").read_text().splitlines()]
        self.times = [float(line[0]) for line in lines]
        self.trace = [" ".join(line[3:]) for line in lines]
        return self.trace

    def fired(self):
        return next(i for i, line in enumerate(self.trace) if line.startswith("harness fires"))

    def saved(self):
        return sorted(p.name for p in (self.kept / "run").iterdir() if "log" not in p.name)

    def printed(self, role="worker-0", launch=1, stream="stdout"):
        return (self.kept / f"launch-{launch}.{role}.{stream}").read_text()

    def assert_outcomes(self, *outcomes):
        ends = [line.split()[-1] for line in self.trace if "ends the launch" in line]
        self.assertEqual(ends, list(outcomes), "\n".join(self.trace))

    def needs_namespaces(self):
        if subprocess.run(["unshare", "-Urm", "true"], capture_output=True, check=False).returncode:
            self.skipTest("this machine refuses namespaces")


class Starting(RealCase):
    def test_a_placeholder_stays_one_word_within_any_quotes(self):
        name = "it's a \"b\" $HOME `c` \\ *"
        show = "printf '%s\\n'"
        job = f"""{show} {{dir}} "{{dir}}" '{{dir}}' # it's\n{show} "$({show} {{dir}})" \\'{{dir}}"""
        self.run_job(job, checkpoint={"dir": name})
        lines = self.printed().splitlines()
        self.assertTrue(lines[0].endswith("/" + name), lines)
        self.assertEqual(lines, [lines[0]] * 4 + ["'" + lines[0]])
        self.run_job(["printf", "%s|", "{dir}", "$HOME", "{port}"], checkpoint={"dir": name})
        self.assertRegex(self.printed(), rf"^/.*/{re.escape(name)}\|\$HOME\|\d+\|$")

    def test_ranks_get_their_environment_and_the_scenario_folder(self):
        names = "$RANK $LOCAL_RANK $WORLD_SIZE $LOCAL_WORLD_SIZE $MASTER_ADDR $PWD $MASTER_PORT"
        self.run_job({"command": f"echo {names}", "ranks": 2})
        port = self.printed().split()[-1]
        self.assertEqual(
            self.printed("worker-1"), f"1 1 2 2 127.0.0.1 {self.dir.resolve()} {int(port)}\n"
        )

    def test_tasks_get_one_cluster_on_loopback(self):
        show = 'echo "$TF_CONFIG"; echo $CKPTSIM_ROLE $CKPTSIM_INDEX'
        job = dict.fromkeys(["ps", "chief", "worker", "evaluator"], show)
        self.run_job(job, cluster={"ps": 2, "workers": 2})
        clusters = []
        for role in "ps-0", "ps-1", "chief", "worker-0", "evaluator":
            config, task = self.printed(role).splitlines()
            kind, _, index = role.partition("-")
            self.assertEqual(json.loads(config)["task"], {"type": kind, "index": int(index or 0)})
            self.assertEqual(task, f"{kind} {index or 0}")
            clusters.append(json.loads(config)["cluster"])
        self.assertEqual(clusters, [clusters[0]] * 5)
        addresses = {address for job in clusters[0].values() for address in job}
        self.assertEqual([address.split(":")[0] for address in addresses], ["127.0.0.1"] * 4)

    def test_the_job_may_end_with_its_chief(self):
        self.run_job({"ps": "sleep 100", "worker": "true"}, ends_with="chief")
        self.assertIn("ps/1 is killed", self.trace)
        self.assert_outcomes("completed")

    def test_a_role_that_fails_ends_the_launch(self):
        self.run_job({"ps": "exit 3", "worker": "sleep 100"})
        self.assert_outcomes("failed")

    def test_hosts_have_disks_of_their_own_at_one_path(self):
        self.needs_namespaces()
        job = {"command": "echo {dir}; echo $RANK >{dir}/rank-$RANK", "ranks": 3}
        self.run_job(job, storage="local", hosts={"worker/0": "a", "worker/1": "a"})
        self.assertEqual(self.printed(), self.printed("worker-2"))
        files = sorted(str(p.relative_to(self.kept)) for p in self.kept.glob("*/run/*"))
        self.assertEqual(files, ["a/run/rank-0", "a/run/rank-1", "worker-2/run/rank-2"])

    def test_local_storage_is_refused_without_namespaces(self):
        self.write("job.yaml", "job: 'true'\nstorage: local")
        wrapper = BUILD / "tests/trainers/without_namespaces"
        done = subprocess.run(
            [wrapper, CKPTSIM, "run", self.dir / "job.yaml"],
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(done.returncode, 2)
        self.assertRegex(done.stderr, "needs a mount namespace.*not permitted")

    def test_what_only_the_simulator_can_honour_is_refused_with_its_place(self):
        for text, cause in [
            ("train: {steps: 3}", "2:1: only the simulated job can honour 'train'"),
            ("launches: [{checkpoint: {every: 3}}]", "2:26: .*'checkpoint.every'"),
            ("launches: [{faults: [{kill: all, after_step: 1}]}]", "2:46: .*'after_step'"),
            ("launches: [{faults: [{slow: all, at_op: 1}]}]", "2:22: .*not support the fault slow"),
            ("launches: [{faults: [{kill: all, at_output: '('}]}]", "2:45: at_output: missing"),
            ("launches: [{before: [{damage: remove, checkpoint: 1}]}]", "2:51: .*'save'"),
            ("launches: [{}, {job: null}]", "2:16: either every launch"),
            ("launches: [{job: 'cat {from}'}]", "2:18: job has {from}"),
            ("launches: [{job: [no-such-program]}]", "2:18: no-such-program could not be started"),
            ("launches: [{job: {worker: a}, cluster: {ps: 1}}]", "2:18: the cluster has ps/0"),
            ("cluster: {workers: 2}", "2:10: cluster goes with"),
            ("expect: {end_step: 4}", "2:10: .*'expect.end_step'"),
        ]:
            with self.subTest(text):
                self.write("job.yaml", f"job: 'true'\n{text}")
                self.assertRegex(self.ckptsim("run", "job.yaml", status=2).stderr, f"yaml:{cause}")


class Moments(RealCase):
    def test_after_a_save_comes_after_its_last_sync(self):
        trace = self.run_job(train(), [{"kill": "all", "after_save": 2}])
        self.assertEqual(trace[self.fired() - 1], "worker/0 sync run")
        self.assertEqual(self.saved(), ["step-10-r0", "step-20-r0"])
        self.assertEqual(self.printed(), "step 1\nstep 2\n")
        self.assert_outcomes("killed")

    def test_after_a_save_waits_for_all_that_is_appended(self):
        job = "cd {dir}; cat s* 2>&-; for i in 1 2 3; do echo a >s$i; echo b >>s$i; done"
        self.run_job(job, [{"kill": "all", "after_save": 2}])
        self.assertEqual(self.saved(), ["s1", "s2"])
        self.assertEqual((self.kept / "run/s2").read_text(), "a\nb\n")

    def test_a_resumed_launch_counts_saves_as_the_uninterrupted_run(self):
        launches = [
            {"faults": [{"kill": "all", "after_save": 1}]},
            {"faults": [{"kill": "all", "after_save": 2}]},
            {"faults": [{"kill": "all", "in_save": 4}]},
        ]
        self.run_job(train("same-name"), launches=launches)
        self.assertEqual(self.printed(launch=2), "step 2\n")
        self.assertEqual(self.printed(launch=3), "step 3\nstep 4\n")
        self.assertRegex((self.kept / "run/last").read_text(), "^3 ")

    def test_in_a_save_is_before_its_first_file_whatever_the_name(self):
        for style in "atomic", "random", "tmpdir":
            with self.subTest(style):
                self.run_job(train(style), [{"kill": "all", "in_save": 3}])
                self.assertEqual(self.saved(), ["step-10-r0", "step-20-r0"])
                self.assertEqual((self.kept / "run/log-0").read_text(), "xxx")

    def test_a_name_tells_the_save_whatever_was_read(self):
        job = "cd {dir}; cat s? 2>&-; for i in 1 2 3; do echo $i; echo $i >s$i; done"
        self.run_job(job, launches=[{}, {"faults": [{"kill": "all", "in_save": 2}]}])
        self.assertEqual(self.printed(launch=2).split(), list("12312"))

    def test_a_save_keeps_its_number_in_whatever_order_its_shards_come(self):
        job = "cd {dir}; order='0 1'; cat s* 2>&- && order='1 0'; "
        job += "for i in 1 2 3; do echo step $i; for r in $order; do echo $i >s$i-$r; done; done"
        self.run_job(job, launches=[{}, {"faults": [{"kill": "all", "after_save": 2}]}])
        self.assertTrue(self.printed(launch=2).endswith("step 2\n"))

    def test_one_rank_dies_and_the_other_goes_on(self):
        job = {"command": train(), "ranks": 2}
        self.run_job(job, [{"kill": "worker/1", "in_save": 2}], restart_delay="never")
        self.assertEqual(
            self.saved(), ["step-10-r0", "step-10-r1", "step-20-r0", "step-30-r0", "step-40-r0"]
        )
        self.assert_outcomes("killed")

    def test_a_killed_role_is_started_again(self):
        self.run_job(train(), [{"kill": "worker/0", "after_save": 3}], restart_delay="1ms")
        self.assertEqual(self.printed("worker-0.2"), "step 4\n")
        self.assert_outcomes("completed")

    def test_output_stops_the_program_at_that_line(self):
        self.run_job(train(), [{"kill": "all", "at_output": r"^step \d$", "nth": 2}])
        self.assertEqual((self.kept / "run/log-0").read_text(), "x")
        self.assertEqual(self.printed(), "step 1\nstep 2\n")

    def test_a_victim_that_neither_prints_nor_saves_goes_by_the_others(self):
        faults = [{"kill": "ps/0", "at_output": "step 2"}, {"kill": "ps/1", "in_save": 3}]
        job = {"ps": "sleep 100", "chief": train()}
        trace = self.run_job(job, faults, ends_with="chief", restart_delay="never")
        self.assertEqual(trace[trace.index("ps/0 is killed") + 1], "chief open run/log-0")
        self.assertEqual(trace[trace.index("ps/1 is killed") + 1], "chief create run/draft-0")

    def test_operations_and_bytes_are_counted(self):
        self.run_job(train(), [{"kill": "all", "at_op": 12}])
        self.assertEqual(self.fired(), 1 + 11)
        self.run_job(train(), [{"kill": "all", "in_save": 2, "after_bytes": 7}])
        self.assertEqual((self.kept / "run/draft-0").read_text(), "2 0.81 ")

    def test_a_fault_that_never_fires_fails_unless_it_is_optional(self):
        self.run_job(train(), [{"kill": "all", "after_save": 9}])
        self.assertRegex(self.report, "FAIL.*never fired: the launch never completed that save")
        self.run_job(train(), [{"kill": "all", "after_save": 9, "optional": True}])
        self.assertNotIn("never fired", self.report)


class Faults(RealCase):
    def test_sigterm_passes_a_shell_and_a_clean_exit_is_no_completion(self):
        self.run_job(train("handler") + "; true", [{"sigterm": "all", "at_output": "step 2"}])
        self.assertEqual(self.saved(), ["step-10-r0", "step-25-r0"])
        self.run_job(train("handler"), [{"sigterm": "all", "at_output": "step 2"}])
        self.assert_outcomes("killed")

    def test_sigkill_follows_the_grace_period(self):
        job = "trap '' TERM; echo up; sleep 100"
        fault = {"sigterm": "all", "at_output": "up", "grace": "20ms"}
        self.run_job(job, [fault], watchdog="1s")
        self.assertEqual(self.trace[-2], "worker/0 is killed")
        self.assert_outcomes("killed")

    def test_errors_reach_the_program(self):
        for fault, line in [
            ({"disk_full": "all"}, "write run/draft-0, 0 bytes: No space left on device"),
            ({"fsync_error": "all"}, "sync run/draft-0: Input/output error"),
            ({"io_error": "all", "ops": "rename"}, "to run/step-20-r0: Input/output error"),
            ({"io_error": "all", "ops": "close"}, "close run/draft-0: Input/output error"),
        ]:
            with self.subTest(fault):
                self.assertIn(line, "\n".join(self.run_job(train(), [{**fault, "in_save": 2}])))
                self.assertIn(line.split(": ")[1], self.printed(stream="stderr"))
                self.assertEqual(self.saved(), ["draft-0", "step-10-r0"])
                self.assert_outcomes("failed")

    def test_a_read_fails_in_a_resume(self):
        fault = {"io_error": "all", "ops": "read", "at_op": 1}
        self.run_job(train(), launches=[{}, {"faults": [fault]}])
        self.assertIn("worker/0 read run/step-40-r0: Input/output error", self.trace)

    def test_short_writes_lose_nothing(self):
        self.run_job(train(), [{"short_io": "all", "bytes": 25, "in_save": 4}])
        writes = [line for line in self.trace[self.fired() :] if "write" in line]
        self.assertEqual([line.split()[-2] for line in writes], ["25", "15"])
        self.assertRegex((self.kept / "run/step-40-r0").read_text(), r"^4 0\.6561\d* \.+$")

    def test_a_pause_and_slow_io_hold_the_victim_back(self):
        for fault in {"pause": "all", "for": "50ms"}, {"slow_io": "all", "delay": "50ms", "times": 1}:
            with self.subTest(fault):
                self.run_job(train(), [{**fault, "in_save": 2}])
                self.assertGreater(self.times[self.fired() + 1] - self.times[self.fired()], 0.045)
                self.assert_outcomes("completed")

    def test_a_power_loss_takes_what_an_earlier_launch_left_unsynced(self):
        launches = [
            {"faults": [{"kill": "all", "after_save": 1}]},
            {"faults": [{"power_loss": "posix", "at_output": "step 2", "state": 1}]},
        ]
        self.run_job(train("unsynced"), launches=launches)
        self.assertRegex("\n".join(self.trace), "cuts the power, which leaves state 1")
        self.run_job(train(), [{"power_loss": "posix", "after_save": 2}])
        self.assertEqual(self.saved(), ["step-10-r0", "step-20-r0"])

    def test_a_move_from_tmpdir_meets_exdev(self):
        self.run_job(train("tmpdir"), [{"cross_device": "all"}, {"kill": "all", "after_save": 1}])
        self.assertEqual(self.printed(), "step 1\ncannot move: Invalid cross-device link\n")
        self.assertEqual(self.saved(), ["step-10-r0"])


class BetweenLaunches(RealCase):
    def change(self, job, *before, **second):
        stop = {"kill": "all", "at_time": 0}
        self.run_job(job, launches=[{}, {"before": before, "faults": [stop], **second}])

    def test_damage_finds_a_save_and_its_files(self):
        job = {"command": train(), "ranks": 2}
        self.change(
            job,
            {"damage": "stale", "save": 3, "file": "*-r1"},
            {"damage": "truncate", "save": 2, "file": "step-20-r0", "offset": 1},
            {"damage": "remove", "save": 1},
            {"damage": "remove", "save": 7},
        )
        self.assertEqual(self.saved()[0], "step-20-r0")
        texts = [(self.kept / "run" / name).read_text()[:2] for name in self.saved()]
        self.assertEqual(texts, ["2", "2 ", "3 ", "2 ", "4 ", "4 "])
        self.assertIn("there is no save of that number", self.report)

    def test_damage_follows_a_move(self):
        damage = {"damage": "remove", "save": 4}
        self.change(train(), {"move": "run", "to": "new"}, damage, checkpoint={"dir": "new"})
        self.assertEqual(max(p.name for p in (self.kept / "new").iterdir()), "step-30-r0")

    def test_damage_spares_a_file_that_is_linked_in(self):
        own = self.write("own", "the user's")
        job = "for i in 1 2; do mkdir -p {dir}/s$i; echo $i >{dir}/s$i/a; "
        job += "ln -sf $PWD/own {dir}/s$i/b; done"
        self.change(job, {"damage": "truncate", "save": 2, "file": "b", "offset": 1})
        self.assertEqual((self.kept / "run/s2/b").read_text(), "t")
        self.assertEqual(own.read_text(), "the user's")


class Ending(RealCase):
    def test_a_hang_is_recorded_with_what_each_process_waits_on(self):
        fault = {"kill": "all", "after_save": 1}
        self.run_job("sleep 100 | cat", [fault], watchdog="500ms")
        self.assertRegex("\n".join(self.trace), r"cat \(process \d+\) waits in \w+ on a pipe")
        self.assert_outcomes("hang")

    def test_nothing_outlives_a_harness_that_is_killed(self):
        scratch = self.dir / "scratch"
        scratch.mkdir()
        self.write("job.yaml", "job: setsid sh -c 'echo $$ >pid.new; mv pid.new pid; sleep 100'")
        env = {**os.environ, "TMPDIR": str(scratch)}
        with subprocess.Popen([CKPTSIM, "run", "job.yaml"], cwd=self.dir, env=env) as harness:
            self.wait_until((self.dir / "pid").exists)
            harness.kill()
        command = Path(f"/proc/{int((self.dir / 'pid').read_text())}/cwd")
        self.wait_until(lambda: not command.exists() and not any(scratch.iterdir()))

    def wait_until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)
