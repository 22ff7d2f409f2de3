"""Jobs at the edge of what is allowed get a verdict or a refusal, and never status 3."""

import json

from harness import Case

HUGE = {"model": {"tables": {"user": {"rows": 100_000_000, "dim": 128}}}, "train": {"steps": 2}}


class Limits(Case):
    def test_a_large_table_fits_on_many_ps_through_restarts_and_launches(self) -> None:
        kill = {"kill": "ps/0", "at": "save.begin"}
        second = {"second_job": "same", "at": "save.begin"}
        launches = [{"faults": [kill, second], "restart_delay": "1s"}, {}, {"cluster": {"ps": 16}}]
        self.write("a.yaml", json.dumps({**HUGE, "cluster": {"ps": 8}, "launches": launches}))
        result = self.json("run", "a.yaml")
        self.assertEqual([each["end_step"] for each in result["launches"]], [2, 2, 2])

    def test_file_operations_grow_linearly_with_the_saves_that_are_kept(self) -> None:
        self.write("a.yaml", "checkpoint: {every: 1, keep: 0}\ncluster: {ps: 1, workers: 1}")
        lines = [
            self.ckptsim("run", "a.yaml", "--trace", f"--set=train.steps={steps}").stdout.count("\n")
            for steps in (50, 100, 150)
        ]
        self.assertLess(lines[2] - lines[1], 1.1 * (lines[1] - lines[0]))

    def test_pruning_goes_on_once_many_saves_are_kept(self) -> None:
        job = {"checkpoint": {"every": 1, "keep": 40}, "train": {"steps": 45}}
        expect = {"checkpoints": list(range(6, 46))}
        self.write("a.yaml", json.dumps({**job, "cluster": {"ps": 1, "workers": 1}, "expect": expect}))
        self.ckptsim("run", "a.yaml")

    def test_the_evaluator_follows_a_new_run_through_a_full_folder(self) -> None:
        job = {"checkpoint": {"every": 1, "keep": 0}, "cluster": {"ps": 1, "workers": 1}}
        launches = [{"train": {"steps": 40}}, {"start": "fresh", "train": {"steps": 3}}]
        self.write("a.yaml", json.dumps({**job, "launches": launches}))
        self.assertEqual(self.json("run", "a.yaml")["launches"][1]["evaluated"][-1], 3)

    def test_more_than_the_address_space_holds_is_refused(self) -> None:
        self.write("a.yaml", json.dumps({**HUGE, "cluster": {"ps": 200}}))
        done = self.ckptsim("run", "a.yaml", "--set=model.tables.user.dim=512", status=2)
        self.assertIn("use fewer ps or rows", done.stderr)

    def test_no_power_loss_takes_away_the_disk_of_a_host_that_joined(self) -> None:
        loss = {"power_loss": "posix", "at": "save.begin"}
        for seed, grown in enumerate(({"workers": 5}, {"ps": 4}, {"ps": 3, "workers": 4})):
            launches = [
                {"faults": [{"kill": "all", "at_op": 3}]},
                {"cluster": grown, "faults": [loss]},
            ]
            job = {"protocol": "paddle", "storage": "local", "seed": seed, "launches": launches}
            self.write("a.yaml", json.dumps(job))
            result = self.json("run", "a.yaml", f"--keep=out{seed}", status=None)
            self.assertEqual(result["outcome"], "killed")
            for kind, count in grown.items():
                host = f"{kind.replace('workers', 'worker')}-{count - 1}"
                self.assertTrue((self.dir / f"out{seed}" / host).is_dir())

    def test_inspect_refuses_an_unknown_engine(self) -> None:
        done = self.ckptsim("inspect", ".", env={"CKPTSIM_IO": "aio"}, status=2)
        self.assertIn("it may be uring or pread", done.stderr)
