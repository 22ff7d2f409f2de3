"""How `ckptsim crashtest` judges a resume by its saves, with no option and no telling output."""

import subprocess

from crashtest_support import PATTERNS, CrashCase, verdicts

# The state is JSON, so that it has named parts.
TRAINER = """set -e
d=$1 step=0 w=1 v=1 average=1 schedule=0 cursor=0 rng=7 began=0 key=weights
load() {{
    file=$1
    set -- $(tr ',:[]{{}}"' ' ' <"$file")
    [ "$3" = weights ] || {{ echo "KeyError: 'weights'" >&2; exit 1; }}
    step=$2 w=${{4%.5}} v=${{7%.5}} average=${{10}} schedule=${{14}} cursor=${{17}} rng=${{19}}
    average=${{average%.5}} began=$step
    {loaded}
}}
save() {{
    name=step-$step.json position=$cursor extra=0
    {saving}
    echo '{{"step": '$step', "'$key'": ['$w'.5, 0.5], "velocity": ['$v'.5, 0.5], "average": \
['$average'.5, 0.5], "scheduler": {{"position": '$schedule'}}, "data": {{"cursor": '$position'}}, \
"rng": ['$rng', 0], "extra": '$extra'}}' >"$d/tmp"
    mv "$d/tmp" "$d/$name"
}}
newest=
for f in "$d"/step-*.json; do [ ! -e "$f" ] || newest=$f; done
{start}
while [ "$step" -lt {steps} ]; do
    rng=$((rng * 75 % 65537))
    v=$(((v * 3 + w + rng + cursor) % 10007))
    w=$(((w + v * (schedule + 1)) % 10007))
    average=$(((average * 9 + w) % 10007))
    step=$((step + 1)) schedule=$((schedule + 1)) cursor=$((cursor + 1))
    {each_step}
    [ $((step % 2)) != 0 ] || save
done
{finish}
"""
START = '[ -z "$newest" ] || load "$newest"'
NOISE = "w=$((w + $$))"


class SavesCase(CrashCase):
    def job(self, steps=8, start=START, finish="echo Training complete", **more):
        pieces = {"loaded": "", "saving": "", "each_step": "", **more}
        text = TRAINER.format(steps=steps, start=start, finish=finish, **pieces)
        return "sh", self.write("train.sh", text), "{dir}"

    def finding(self, verdict, command, *options):
        """Requires exactly one finding on the whole saves."""
        report = self.crashtest(command, "--quick", *options, status=1)
        self.assertEqual([each["verdict"] for each in report["findings"]], [verdict], report)
        return report["findings"][0]

    def assert_passes(self, command, *options):
        report = self.crashtest(command, "--quick", *options)
        self.assertEqual((report["findings"], report["no_verdict"]), ([], None))
        return report


class LostState(SavesCase):
    def test_each_lost_state_is_named(self):
        for loaded, part, cause in [
            ("schedule=0", "scheduler/position", "does not restore"),
            ("cursor=0", "data/cursor", "does not restore"),
            ("rng=7", "rng", "does not restore"),
            ("average=1", "average", "while other trained values agree"),
            ("schedule=$((schedule + step))", "scheduler/position", "at the wrong value"),
        ]:
            with self.subTest(loaded):
                finding = self.finding("diverged", self.job(loaded=loaded))
                self.assertEqual(finding["parts"][0], "step-N.json/" + part)
                self.assertIn(part, finding["cause"])
                self.assertIn(cause, finding["cause"])
                where = finding["fault"], finding["resumed_from_save"], finding["save"]
                self.assertEqual(where, ("kill", 1, 2))

    def test_every_state_of_one_bug_is_one_finding(self):
        text = self.ckptsim("crashtest", "--", *self.job(loaded="schedule=0"), status=1).stdout
        self.assertIn("FAIL  a resume does not restore scheduler/position  [diverged", text)
        self.assertIn("resumed from save 1 (step-2.json). In save 2:", text)
        self.assertIn("scheduler/position is 2, not 4, as if training had begun again", text)
        self.assertIn("FAIL  1 finding", text)

    def test_state_that_is_never_saved_blames_no_counter(self):
        command = self.job(each_step="hidden=$((${hidden:-0} + 1)) v=$((v + hidden))")
        finding = self.finding("diverged", command)
        self.assertIn("every counter agrees", "\n".join(finding["details"]))

    def test_raw_bytes_in_a_file_that_is_named_by_its_step(self):
        save = 'echo "$step $w" >"$d/t"; mv "$d/t" "$d/$step"'
        load = 'for s in 2 4 6; do [ ! -e "$d/$s" ] || read -r step _ <"$d/$s"; done'
        self.assertEqual(self.finding("diverged", self.trainer(save, load, finish=""))["save"], 2)

    def test_a_lost_step_is_not_taken_for_a_fresh_start(self):
        finding = self.finding("diverged", self.job(loaded="step=0"))
        self.assertEqual(finding["parts"][0], "step-N.json/step")

    def test_a_counter_that_falls_behind_is_not_called_lost(self):
        finding = self.finding("diverged", self.job(loaded="schedule=$((schedule - 2))"))
        self.assertIn("at the wrong value", finding["cause"])

    def test_a_step_too_many_or_too_few(self):
        again = self.job(loaded='[ "$step" != 8 ] || step=7')
        self.assertIn("past the end", self.finding("diverged", again)["cause"])
        stops = self.job(loaded='[ "$step" != 4 ] || exit 0')
        self.assertIn("without the last save", self.finding("diverged", stops)["cause"])


class SecondResumes(SavesCase):
    def test_a_wrong_value_that_only_the_next_resume_uses(self):
        finding = self.finding("diverged", self.job(saving="position=$((cursor - began))"))
        self.assertEqual(finding["parts"], ["step-N.json/data/cursor"])
        self.assertTrue(finding["second_resume"])

    def test_a_save_that_cannot_be_loaded_replays(self):
        finding = self.finding("resume_failed", self.job(loaded="key=module.weights"))
        self.assertEqual(finding["stderr"], "KeyError: 'weights'")
        done = subprocess.run(
            finding["replay"], shell=True, cwd=self.dir, capture_output=True, check=False
        )
        self.assertEqual((done.returncode, done.stderr), (1, b"KeyError: 'weights'\n"))

    def test_a_save_number_that_restarts(self):
        command = self.job(saving="count=$((${count:-0} + 1)) name=step-$count.json")
        report = self.crashtest(command, "--quick", status=1)
        self.assertEqual(verdicts(report), ["lost_work"])
        self.assertIn("another name", report["findings"][0]["cause"])

    def test_a_resumed_run_that_prunes_its_newest_save(self):
        command = self.job(finish='[ $began = 0 ] || [ $began = 8 ] || rm "$d/step-8.json"')
        self.assertIn("removes its newest", self.finding("lost_work", command)["cause"])

    def test_a_difference_without_effect_is_a_note(self):
        command = self.job(saving="extra=$began")
        self.assert_noted("extra is", self.assert_passes(command))
        self.assertEqual(self.assert_passes(command, "--ignore-part", "extra")["second_resumes"], 0)

    def test_states_merge_only_if_the_second_resume_reads_the_same_too(self):
        # Only a resume from a resumed run's save looks at the marker, which a kill can leave.
        loaded = 'case "$(cat "$file")" in *\'"extra": 1\'*) [ ! -e "$d/mark" ] || exit 1;; esac'
        mark = '[ "$step$began" != 30 ] || { : >"$d/mark"; rm "$d/mark"; }'
        command = self.job(6, loaded=loaded, saving="extra=$((began > 0))", each_step=mark)
        self.assertEqual(verdicts(self.crashtest(command, status=1)), ["resume_failed"])


class LostWork(SavesCase):
    def test_needs_no_pattern(self):
        oldest = 'for f in "$d"/step-*.json; do [ ! -e "$f" ] || { load "$f"; break; }; done'
        for cause, pieces in [
            ("taken away", {"saving": 'rm -f "$d"/step-*'}),
            ("older save", {"start": oldest}),
            ("starts over", {"start": '[ -z "$newest" ] || cat "$newest"'}),
            ("starts over", {"start": '[ ! -e "$d/step-6.json" ] || load "$newest"'}),
        ]:
            with self.subTest(pieces):
                self.assert_finds("lost_work", cause, self.job(6, **pieces))

    def test_what_a_power_loss_has_spared_must_stay_safe(self):
        durable = 'echo "$step $w" >"$d/t"; sync "$d/t"; mv "$d/t" "$d/ckpt"; sync "$d"'
        careless = 'echo "$step $w" >"$d/t"; mv "$d/t" "$d/ckpt"'
        save = f"if [ $step = 2 ]; then {durable}; else {careless}; fi"
        command = self.trainer(save, 'read -r step w <"$d/ckpt" || { step=0 w=1; }')
        finding = self.assert_finds("lost_work", "before its data", command, "--disk=ext4")
        self.assertEqual(finding["fault"], "power_loss")

    def test_a_failure_on_a_whole_save_blames_no_unfinished_one(self):
        report = self.crashtest(self.job(loaded='[ "$step" = 8 ] || exit 1'), status=1)
        causes = [finding["cause"] for finding in report["findings"]]
        self.assertEqual(causes, ["a resume goes wrong although every save in the folder is whole"])


class CorrectScripts(SavesCase):
    def test_habits_that_are_no_bugs(self):
        for pieces in [
            {"saving": "extra=$(date +%N | tr 0 1)"},
            {"saving": "name=step-0.json"},
            {"loaded": "save"},
            {"finish": "save"},
            {"each_step": "[ $began = 0 ] || [ $step != 5 ] || save"},
            {"steps": 7, "finish": "save"},
            {"start": START + '; [ -n "$newest" ] || save'},
            {"each_step": 'echo "loss 0.$w"', "finish": ""},
            {"finish": 'echo "ran $((step - began)) steps in 0.$((step - began)) s"'},
            {"finish": 'echo "ran $((step - began)) steps"'},
            {"each_step": 'echo "$step $began" >>"$d/log"'},
            {"each_step": 'echo "[0.$began, 0.5]" >"$d/losses.json"'},
            {"finish": 'echo $w >"$d/final"; rm "$d"/step-*'},
        ]:
            with self.subTest(pieces):
                self.assert_clean(self.job(**{"steps": 6, **pieces}))

    def test_a_resume_that_mends_a_pointer_or_skips_a_file_that_is_there(self):
        put = 'put() { echo "$2" >"$d/tmp"; mv "$d/tmp" "$d/$1"; }'
        save = '[ -e "$d/a$step" ] || put a$step $w; put b$step "$w $w"; put latest b$step'
        load = """for s in 2 4 6; do [ ! -e "$d/b$s" ] || step=$s; done; cat "$d/latest" || :
            [ $step = 0 ] || { read -r w <"$d/a$step"; cat "$d/b$step"; put latest b$step; }"""
        self.assert_clean(self.trainer(save, load, put))

    def test_a_coarse_clock_is_no_finding(self):
        # The clock ticks after the two uninterrupted runs, which so agree by luck.
        tick = 'echo >>runs; now=$(($(wc -l <runs) > 2))'
        save = 'echo "$step $w $now" >"$d/tmp"; mv "$d/tmp" "$d/ckpt"'
        load = 'if [ -e "$d/ckpt" ]; then read -r step w _ <"$d/ckpt"; fi'
        self.assert_noted("disagree on ckpt", self.assert_clean(self.trainer(save, load, tick)))


class NoVerdict(SavesCase):
    def test_nothing_that_depends_on_the_weights(self):
        only_step = 'echo $step >"$d/tmp"; mv "$d/tmp" "$d/ckpt"'
        load = 'if [ -e "$d/ckpt" ]; then read -r step <"$d/ckpt"; fi'
        command = self.trainer(only_step, load, finish="echo step 6/6 lr 0.001 done")
        self.assert_refused("no trained value was found", command)
        with_rate = only_step.replace("$step", """'{"step":' $step ', "lr": 0.'$step'}'""")
        command = self.trainer(with_rate, load.replace("-r step", "-r _ step _"), finish="")
        self.assert_refused("no trained value was found", command)
        self.assert_refused("saves only once", self.job(2))
        self.assert_refused("narrow --ignore-part", self.job(), "--quick", "--ignore-part", "*")

    def test_checkpoints_outside_the_folder(self):
        log = 'cat "$d/log" || :'
        load = "if [ -e ckpt ]; then read -r step w <ckpt; fi"
        command = self.trainer('echo $step $w >ckpt; echo $step >>"$d/log"', load, log)
        self.assert_refused("checkpoints are outside {dir}", command)

    def test_a_job_that_is_not_deterministic_still_has_its_counters_compared(self):
        self.assert_refused("only counters and generators", self.job(each_step=NOISE), "--quick")
        self.assert_passes(self.job(each_step=NOISE), "--no-compare")
        for loaded, part in ("cursor=0", "data/cursor"), ("rng=7", "rng"):
            for options in (), ("--no-compare",):
                finding = self.finding("diverged", self.job(loaded=loaded, each_step=NOISE), *options)
                self.assertEqual(finding["parts"], ["step-N.json/" + part])


class Options(SavesCase):
    def test_tolerance_applies_to_arrays(self):
        command = self.job(saving='[ $began = 0 ] || [ $step != 8 ] || average=$((average + 1))')
        self.assert_passes(command, "--tolerance", "0.01")
        self.finding("diverged", command, "--tolerance", "1e-6")

    def test_a_waived_part_may_differ(self):
        self.assert_passes(self.job(loaded="average=1"), "--ignore-part", "aver*")

    def test_a_result_file_is_compared_by_value(self):
        write = """if [ $began = 0 ]; then echo '{"a": 1, "b": 0.5}'; else echo '%s'; fi >"$d/r.json\""""
        options = "--result", "{dir}/r.json"
        self.assert_passes(self.job(finish=write % '{"b":5e-1,"a":1}'), *options)
        finding = self.finding("diverged", self.job(finish=write % '{"a": 1, "b": 0.6}'), *options)
        self.assertIn("r.json/b is 0.6, not 0.5", finding["resume"])

    def test_quick_resumes_once_from_each_save(self):
        report = self.assert_passes(self.job())
        self.assertEqual((report["saves"], report["runs"], report["complete"]), (4, 4, False))
        for option in "--quick", "--disk", "--resume", "--saved":
            self.assert_noted(option, report)
        self.assertIn("PASS", self.ckptsim("crashtest", "--quick", "--", *self.job()).stdout)

    def test_fail_fast(self):
        report = self.crashtest(self.job(loaded="rng=7"), "--fail-fast", status=1)
        self.assertEqual((len(report["findings"]), report["runs"]), (1, 2))
        self.assert_noted("--fail-fast", report)

    def test_patterns_that_match_nothing_do_not_hide_a_finding(self):
        self.finding("diverged", self.job(loaded="rng=7"), *PATTERNS)

    def test_the_excerpt_has_the_error_that_a_launcher_buries(self):
        lines = [
            "[rank1]: Traceback (most recent call last):",
            "[rank1]: KeyError: 'optimizer'",
            *[f"[rank0]:   frame {n}" for n in range(9)],
            "[rank0]: RuntimeError: Connection closed by peer",
            "E0101 api.py:869] failed (exitcode: 1) local_rank: 1",
            "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ",
            *["  error_file: <N/A>"] * 20,
        ]
        self.write("stderr", "\n".join(lines))
        finding = self.finding("resume_failed", self.job(loaded="cat stderr >&2; exit 1"))
        self.assertIn("KeyError: 'optimizer'", finding["stderr"])
        self.assertNotIn("error_file", finding["stderr"])
