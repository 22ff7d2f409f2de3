"""A job that exits with status 0 must leave its final model whole, whichever run wrote it."""

import json
import sys

from test_save_habits import PIECES, HabitCase

EXPORT = 'put("model.json", s["w"])'
ON_SIGTERM = """import signal
signal.signal(signal.SIGTERM, lambda *_: s.update(stop=True))
"""


class Crashtest(HabitCase):
    def test_a_resume_with_no_steps_left_must_still_export(self):
        finding = self.tell_apart("--faults=kill", finish=f'if bug == "fix" or began < 3: {EXPORT}')
        self.assertIn("without a whole model.json", finding["cause"])

    def test_a_torn_export_must_not_be_kept(self):
        finish = f"""if "model.json" not in names:
    if bug == "fix": {EXPORT}
    else: json.dump(s["w"], open("model.json", "w"))"""
        finding = self.tell_apart("--faults=kill", finish=finish)
        self.assertIn("model.json is written in place", finding["cause"])

    def test_a_best_model_and_a_report_need_not_be_written_again(self):
        save = 'if s["step"] != 2: put("best_model.json", s["w"])\n    ' + PIECES["save"]
        self.script(save=save, finish='if began < 3: put("report.json", {"loss": sum(s["w"])})')
        self.assertEqual(self.sweep("fix", "--faults=kill", status=0)["findings"], [])


class Scenarios(HabitCase):
    def finds(self, variant, launches, status=1):
        job = f"{sys.executable} -S t.py {{dir}} {variant}"
        path = self.write("s.yaml", json.dumps({"job": job, "launches": launches}))
        return json.dumps(self.json("run", path, status=status)["violations"])

    def tell_launches_apart(self, launches, **pieces):
        self.script(**pieces)
        self.assertEqual(self.finds("fix", launches, status=0), "[]")
        return self.finds("bug", launches)

    def test_an_export_on_sigterm_must_not_pass_for_the_final_one(self):
        found = self.tell_launches_apart(
            [{"faults": [{"sigterm": "all", "at_output": "step 2"}]}, {}],
            load=ON_SIGTERM + PIECES["load"],
            save='put("last.json", {"step": s["step"], "w": s["w"]}); print("step", s["step"], flush=True)',
            steps=4,
            finish=f'if "model.json" not in names and (bug == "bug" or s["step"] == 4): {EXPORT}',
        )
        self.assertIn("keeps a wrong model.json", found)

    def test_a_sigterm_after_the_last_save_leaves_the_export_to_the_next_launch(self):
        save = 'put("last.json", {"step": s["step"], "w": s["w"]}); print("step", s["step"], flush=True)'
        self.script(load=ON_SIGTERM + PIECES["load"], save=save, finish=f'if not s.get("stop"): {EXPORT}')
        self.finds("fix", [{"faults": [{"sigterm": "all", "at_output": "step 3"}]}, {}], status=0)

    def test_a_full_disk_must_not_be_swallowed(self):
        finish = f"""print("exporting", flush=True)
try: {EXPORT}
except OSError:
    if bug == "fix": raise"""
        launch = {"faults": [{"disk_full": "all", "at_output": "exporting"}]}
        self.script(finish=finish)
        self.finds("fix", [launch, {}], status=0)
        self.assertIn("without a whole model.json", self.finds("bug", [launch]))

    def test_an_export_may_be_kept_through_a_move(self):
        self.script(finish=f'if "model.json" not in names: {EXPORT}')
        moved = {"before": [{"move": "run", "to": "elsewhere"}], "checkpoint": {"dir": "elsewhere"}}
        self.finds("fix", [{"checkpoint": {"dir": "run"}}, moved], status=0)


class Evaluator(HabitCase):
    def test_its_files_are_no_part_of_a_save(self):
        """It keeps pace with the saves until it is killed, and then skips to the newest."""
        save = """put("step-%d.json" % s["step"], s)
    until = time.time() + 0.3
    while not os.path.exists("score-%d.txt" % s["step"]) and time.time() < until: time.sleep(0.005)"""
        load = 'import time\nfor n in names:\n    if n.startswith("step-"): s = get(n)'
        self.script(load=load, save=save, steps=4)
        self.write("e.sh", """cd "$1"; last=
until [ "$last" = 4 ]; do
    new=$(ls | sed -n 's/^step-\\(.\\).json/\\1/p' | tail -n 1)
    if [ "$new" != "$last" ]; then echo "0.$new" >"score-$new.txt"; last=$new; fi
    sleep 0.01
done
""")
        scenario = {
            "job": {"worker": f"{sys.executable} -S t.py {{dir}} fix", "evaluator": "sh e.sh {dir}"},
            "cluster": {"workers": 1, "evaluator": True},
            "launches": [{"faults": [{"pause": "evaluator", "for": "800ms", "after_save": 1}]}],
        }
        result = self.json("run", self.write("s.yaml", json.dumps(scenario)))
        self.assertEqual((result["violations"], result["launches"][0]["warnings"]), ([], []))
