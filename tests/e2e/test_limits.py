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
