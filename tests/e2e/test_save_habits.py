"""Ways in which real scripts save, end and fine-tune, each with its right verdict."""

import json
import sys

from crashtest_support import CrashCase, verdicts

# Each test says how it loads, saves and ends. `bug` is its second argument.
TRAINER = """
import json, os, sys
folder, bug = sys.argv[1:3]
os.makedirs(folder, exist_ok=True)
os.chdir(folder)
def put(name, value):
    with open("draft", "w") as file:
        json.dump(value, file)
    os.replace("draft", name)
def get(name):
    return json.load(open(name))
s = {{"step": 0, "w": [0.5, 1.5], **{more}}}
names = sorted(name for name in os.listdir() if name != "draft")
{load}
began = s["step"]
while s["step"] < {steps} and not s.get("stop"):
    s["step"] += 1
    {train}
    {save}
{finish}
"""
PIECES = {
    "more": "{}",
    "steps": 3,
    "load": 'if "last.json" in names: s = get("last.json")',
    "train": 's["w"] = [0.9 * w + 0.01 * s["step"] for w in s["w"]]',
    "save": 'put("last.json", s)',
    "finish": "",
}
LOSE = '\nif bug == "bug": s["w"] = [0.5, 1.5]'
DATABASE = (
    """import sqlite3
db = sqlite3.connect("run.db")
db.execute("create table if not exists saves(state)")
for (text,) in db.execute("select * from saves"): s = json.loads(text)""",
    'db.execute("insert into saves values(?)", [json.dumps(s)]); db.commit()',
)


class HabitCase(CrashCase):
    def script(self, **pieces):
        return self.write("t.py", TRAINER.format(**{**PIECES, **pieces}))

    def sweep(self, variant, *options, status):
        command = sys.executable, "-S", self.dir / "t.py", "{dir}", variant
        return self.crashtest(command, *(options or ["--quick"]), status=status)

    def tell_apart(self, *options, **pieces):
        """Requires that the script is clean, and gives the first finding with its bug."""
        self.script(**pieces)
        self.assertEqual(self.sweep("fix", *options, status=0)["findings"], [])
        return self.sweep("bug", *options, status=1)["findings"][0]


class Layouts(HabitCase):
    def test_slots_that_are_written_in_turn(self):
        load = 'for n in names:\n    if bug == "bug" or get(n)["step"] > s["step"]: s = get(n)'
        for slots in "ab", "01":
            save = f'put("slot-" + "{slots}"[s["step"] % 2] + ".json", s)'
            finding = self.tell_apart(load=load, save=save, steps=4)
            self.assertIn("older save", finding["cause"])

    def test_slots_in_a_format_that_cannot_be_read(self):
        for pack, unpack in [
            ('struct.pack("<2sidd", b"CK", *row)', 'struct.unpack("<2sidd", data)[1:]'),
            ('("%d w %r %r" % row).encode()', 'map(float, data.replace(b"w", b"").split())'),
        ]:
            load = f"""import struct
for n in names:
    data = open(n, "rb").read()
    step, *w = {unpack}
    if bug == "bug" or step > s["step"]: s = {{"step": int(step), "w": w}}"""
            save = f"""row = s["step"], *s["w"]
    with open("ab"[s["step"] % 2] + ".state", "wb") as file: file.write({pack})"""
            with self.subTest(pack):
                self.assertIn("older save", self.tell_apart(load=load, save=save, steps=4)["cause"])

    def test_names_with_the_time(self):
        # The time is the same within a run, and differs between runs.
        save = 'put(f"2031-01-02_03-{os.getpid() % 60:02}-05_step{s[\'step\']}.json", s)'
        load = "if names: s = get(max(names, key=lambda name: name[-6]))" + LOSE
        self.assertEqual(self.tell_apart(load=load, save=save)["parts"], ["N_stepN.json/w"])

    def test_a_shard_that_an_unfinished_save_left_is_skipped(self):
        load = """for n in names:
    if n.endswith("-1.json"): s = max(get(n), get(n.replace("-1.", "-0.")), key=len)"""
        save = """for rank in 0, 1:
        name = "step%d-%d.json" % (s["step"], rank)
        if name not in names: put(name, {**s, "rank": rank})"""
        self.script(load=load, save=save)
        self.assertEqual(self.sweep("fix", "--faults=kill", status=0)["findings"], [])

    def test_gzip_is_compared_by_what_it_holds(self):
        load = 'import gzip\nif names: s = json.load(gzip.open("c.json.gz"))' + LOSE
        save = (
            'with open("c.json.gz", "wb") as f: '
            "f.write(gzip.compress(json.dumps(s).encode(), mtime=os.getpid()))"
        )
        self.assertEqual(self.tell_apart(load=load, save=save)["verdict"], "diverged")

    def test_a_resume_that_goes_by_a_log(self):
        load = PIECES["load"] + '\nif "log" in names and bug == "bug": s["step"] = len(open("log").read())'
        save = 'with open("log", "a") as log: log.write(".")\n    ' + PIECES["save"]
        finding = self.tell_apart("--faults=kill", load=load, save=save)
        self.assertIn("relies on dir/log, a log", finding["cause"])

    def test_a_database_that_rolls_back(self):
        load, save = DATABASE
        self.script(load=load, save=save, steps=2)
        self.assertEqual(self.sweep("fix", "--faults=kill", status=0)["findings"], [])

    def test_saves_that_are_removed_before_the_final_model_is_written(self):
        finish = """if bug == "fix": put("final.json", s["w"])
os.remove("last.json")
if bug == "bug": put("final.json", s["w"])"""
        finding = self.tell_apart("--faults=kill", finish=finish, steps=2)
        self.assertIn("before the final output", finding["cause"])


class QuietState(HabitCase):
    def test_a_last_line_may_depend_on_the_launch(self):
        self.script(finish='print("mean loss", 1 / (4 - began + 0.1))')
        self.assert_noted("name it with --result-regex", self.sweep("fix", status=0))
        named = self.sweep("fix", "--quick", "--result-regex", "loss (.*)", status=1)
        self.assertEqual(verdicts(named), ["diverged"])

    def test_a_last_line_counts_if_it_is_a_checksum_or_a_record(self):
        load = PIECES["load"] + '\nif bug == "bug": s["top"] = 0.0'
        train = PIECES["train"] + '; s["top"] = max(s["top"], s["w"][1])'
        finish = 'print("top %.3f" % s["top"])'
        self.tell_apart(more='{"top": 0.0}', load=load, train=train, finish=finish)
        self.tell_apart(finish='print("digest", "c0ffee1%d" % (began * (bug == "bug")))')

    def test_a_last_line_counts_unless_it_is_a_log_of_the_launch(self):
        """An average of the weights is never saved, and only the last line shows it."""
        train = PIECES["train"] + '; ema = 0.5 * ema + s["w"][0]; s["ema"] = ema * (bug == "fix")'
        load = PIECES["load"] + '\nema = s.get("ema", 0)'
        for label in "final loss", "loss", "step 3: val loss", "average weight":
            with self.subTest(label):
                self.tell_apart(load=load, train=train, finish=f'print("{label}", ema)')
        for line in '"step 3 loss", ema', '"ran", 3 - began, "steps, weight", s["w"][0]':
            with self.subTest(line):
                self.script(load=load, train=train, finish=f"print({line})")
                self.assert_noted("name it with --result-regex", self.sweep("bug", status=0))

    def test_state_that_is_never_saved_shows_in_an_export(self):
        """So it does in a file that is written with each save, and that no resume reads."""
        load = PIECES["load"] + '\nimport struct; top = 0.5 + s["step"] * (bug == "bug")'
        for export in [
            'put("final.json", {"average": [top] * 9})',
            'put("final.json", {"ema_weights": [top]})',
            'put("final.json", {"val_loss": top})',
            'open("final.bin", "wb").write(struct.pack("<2d", top, s["w"][0]))',
            'open("final.csv", "w").write(f"{top}, {top / 3}\\n" * 5)',
        ]:
            with self.subTest(export):
                self.assertIn("final.", self.tell_apart(load=load, finish=export)["parts"][0])
        save = 'open("w.bin", "wb").write(struct.pack("<2d", top, s["w"][0])); ' + PIECES["save"]
        self.assertEqual(self.tell_apart(load=load, save=save)["parts"], ["w.bin"])

    def test_what_is_not_compared_is_listed(self):
        finish = """put("report.json", {"first": began}); put("history.json", [began / 7] * 9)
print("acc 0.93, took 1.5 s")"""
        self.script(finish=finish)
        report = self.sweep("fix", status=0)
        self.assert_noted("report.json/first is", report)
        self.assert_noted("the last line holds a time", report)

    def test_a_lost_best_score_shows_in_the_best_model(self):
        load = PIECES["load"] + '\nif bug == "bug": s["best"] = 0.0'
        save = (
            'score = [0, 1.5, 3.5, 2.5, 2.25][s["step"]]\n'
            '    if score > s["best"]: s["best"] = score; put("best.json", {"w": s["w"]})\n'
            '    put("last.json", s)'
        )
        finding = self.tell_apart(more='{"best": 0.0}', load=load, save=save, steps=4)
        self.assertEqual(finding["parts"][0], "last.json/best")

    def test_a_lost_patience_is_named(self):
        load = PIECES["load"] + '\nif bug == "bug": s["bad"] = 0'
        train = PIECES["train"] + '; s["bad"] += s["step"] > 2; s["stop"] = s["bad"] > 2'
        finding = self.tell_apart(more='{"bad": 0}', load=load, train=train, steps=9)
        self.assertEqual(finding["parts"][0], "last.json/bad")

    def test_a_generator_of_one_number_is_compared_although_the_weights_are_not(self):
        load = PIECES["load"] + '\nif bug == "bug": s["seed"] = 7'
        train = 's["w"][0] += os.getpid(); s["seed"] = s["seed"] * 48271 % 2147483647'
        finding = self.tell_apart("--quick", "--no-compare", more='{"seed": 7}', load=load, train=train)
        self.assertEqual(finding["parts"], ["last.json/seed"])

    def test_no_name_excuses_a_difference(self):
        for name, value in ("inner_lr", "[x, x]"), ("time_constant", "x"):
            load = PIECES["load"] + '\nseen = s["step"] if bug == "fix" else 0'
            train = f'seen += 1; x = seen / 7; s["w"] = s["step"] / 7; s["{name}"] = {value}'
            finding = self.tell_apart(load=load, train=train)
            self.assertEqual(finding["parts"], ["last.json/" + name])


class UnsavedWeights(HabitCase):
    """The script saves its step and one more value. `n` is the step."""

    def saving(self, name, value, finish='print("Training complete")', **pieces):
        train = f'n = s["step"]; s = {{"step": n, "{name}": {value}}}'
        self.script(**{"train": train, "finish": finish, "steps": 4, **pieces})
        return sys.executable, "-S", self.dir / "t.py", "{dir}", "bug"

    def test_other_state_does_not_pass_for_the_weights(self):
        for name, value in [
            ("eta", "0.1 * 0.9 ** n"),
            ("zeta", "0.1 * min(n / 2, 2 / n)"),
            ("heat", "50 / (1 + n)"),
            ("part", "n / 0.7"),
            ("both", "[0.1 / n, 0.3 / n, n]"),
            ("history", "[0.1 / (1 + i) for i in range(n + 1)]"),
            ("weight_decay", "3.5 * (-1) ** n"),
            ("mt", "[48271 ** (n + i) % 65537 for i in range(20)]"),
            ("k", "n * 5 % 7"),
            ("kl_weight", "n / 13"),
            ("aux_loss_coef", "n / 13"),
            ("all", "[rate / n for rate in (0.1, 0.2, 0.3, 0.4, 0.5)]"),
            ("p", "[3, [n] * 625, 0.5 - n % 2]"),
            ("rng", '{"gauss": 0.5 - n % 2}'),
        ]:
            with self.subTest(name):
                self.assert_refused("no trained value", self.saving(name, value), "--quick")

    def test_nor_does_it_in_a_text_or_in_the_last_line(self):
        for finish in 'print("lr", 1 / 7)', 'print("zeta", s["zeta"])':
            command = self.saving("zeta", "0.1 / (n + 3)", finish)
            self.assert_refused("no trained value", command, "--quick")
        load = 'if names: s["step"] = int(open("last").read().split()[0])'
        for value in '{s["zeta"]}', "seed={n * 48271 % 65537}":
            save = f"""with open("last", "w") as file: file.write(f'''{{n}} {value} ''')"""
            command = self.saving("zeta", "0.1 / n", load=load, save=save)
            self.assert_refused("no trained value", command, "--quick")

    def test_a_scenario_does_not_pass_either(self):
        job = [str(word) for word in self.saving("eta", "0.1 / n")]
        launches = [{"faults": [{"kill": "all", "after_save": 2}]}, {}]
        path = self.write("s.yaml", json.dumps({"job": job, "launches": launches}))
        self.assertIn("no weights", self.json("run", path, status=1)["unmet"][0])

    def test_a_finding_passes_once_fixed_although_only_the_last_line_shows_the_weights(self):
        finish = 'print("final", s["q"])'
        command = self.saving("q", "0.1 / (n + 3)", finish, load='assert not (names and get("last.json"))')
        (finding,) = self.crashtest(command, "--quick", status=1)["findings"]
        self.ckptsim("run", finding["scenario"], status=1)
        self.saving("q", "0.1 / (n + 3)", finish, load='s = get("last.json") if names else s')
        self.ckptsim("run", finding["scenario"])

    def test_one_number_is_believed_for_its_name_its_values_or_the_last_line(self):
        for name, value, finish in [
            ("weight", "0.1 / n", ""),
            ("model", '{"a": 0.1 / n}', ""),
            ("q", "0.5 - 1 / n", ""),
            ("q", "[1 / (n + i) for i in range(4)]", ""),
            ("q", "[0.1 / n, 5 - 1 / n]", ""),
            ("q", "0.1 / (n + 3)", 'print("final", s["q"])'),
        ]:
            with self.subTest(name=name, value=value):
                self.crashtest(self.saving(name, value, finish), "--quick")


class Scenarios(HabitCase):
    def violated(self, launches, status):
        path = self.write("s.yaml", json.dumps({"launches": launches}))
        result = self.json("run", path, status=status)
        return [each["invariant"] for each in result["violations"]], result["unmet"]

    def job(self, rest):
        return f"{sys.executable} -S t.py {{dir}} {rest}"

    def test_a_save_on_sigterm_must_be_resumed_from(self):
        load = """import signal
told = []
signal.signal(signal.SIGTERM, lambda *_: told.append(1))
for n in names:
    if n.startswith("step") or bug == "fix": s = max(s, get(n), key=lambda t: t["step"])"""
        save = """print("step", s["step"], flush=True)
    if told: put("interrupted.json", s); sys.exit(143)
    if s["step"] % 2 == 0: put("step-%d.json" % s["step"], s)"""
        self.script(load=load, save=save, steps=6)
        for variant, expected in ("fix", []), ("bug", ["newest"]):
            job = self.job(variant)
            launches = [{"job": job, "faults": [{"sigterm": "all", "at_output": "step 3"}]}, {"job": job}]
            self.assertEqual(self.violated(launches, len(expected))[0], expected)

    def test_a_moment_waits_for_a_commit_or_for_a_mapping_to_be_synced(self):
        mapped = """import mmap
if not names: put("state", " " * 200)
file = open("state", "r+b")
view = mmap.mmap(file.fileno(), 0)
s = s if b"step" not in view[:] else json.loads(view[:])"""
        store = "view[:] = json.dumps(s).ljust(202).encode(); view.flush()"
        for load, save in DATABASE, (mapped, store):
            self.script(load=load, save=save)
            launches = [{"faults": [{"kill": "all", "after_save": 2}]}, {}]
            path = self.write("s.yaml", json.dumps({"job": self.job("fix"), "launches": launches}))
            self.assertEqual(self.json("run", path)["launches"][1]["resumed_from_save"], 2)

    def fine_tune(self, export, read, variant, status):
        load = f"""import pickle, zlib
if sys.argv[3:]:
    source = {read}
    if bug != "weights": s["w"] = source["w"]
    if bug == "schedule": s["position"] = source["position"]"""
        train = PIECES["train"] + '; s["position"] += 1'
        finish = f'open("final.bin", "wb").write({export})'
        self.script(more='{"position": 0}', load=PIECES["load"] + "\n" + load, train=train, finish=finish)
        warm = {"start": "warm", "from": [{"dir": "a"}], "job": self.job(variant + " {from}/final.bin")}
        return self.violated([{"job": self.job("fix"), "checkpoint": {"dir": "a"}}, warm], status)

    def test_a_warm_start_from_an_export(self):
        read = 'pickle.load(open(sys.argv[3], "rb"))'
        some = 'pickle.dumps({key: s[key] for key in ("w", "position")})'
        for export, variant, expected in [
            (some, "fix", []),
            (some, "weights", ["roundtrip"]),
            (some, "schedule", ["counters"]),
            ("pickle.dumps(s)", "schedule", ["counters"]),
        ]:
            with self.subTest(export=export, variant=variant):
                self.assertEqual(self.fine_tune(export, read, variant, len(expected))[0], expected)

    def test_an_export_that_cannot_be_made_again_is_no_finding(self):
        read = 'pickle.loads(zlib.decompress(open(sys.argv[3], "rb").read()))'
        violated, unmet = self.fine_tune("zlib.compress(pickle.dumps(s))", read, "fix", 1)
        self.assertEqual(violated, [])
        self.assertIn("no finding: a/final.bin", unmet[0])
