"""Faults really strike below the runtime's safety layers, and those layers make up for them."""

import re

from test_faults import FaultCase

CALLS = "open|create|write|read|sync|lock|close|rename|unlink|mkdir|rmdir|list|stat"


class Messages(FaultCase):
    def test_each_try_can_be_lost_and_the_next_follows_on_time(self) -> None:
        fault = {"drop_messages": "ps/0", "to": "worker/1", "times": 3, "after_step": 3}
        trace = self.trace([fault], protocol={"resend_after": "5s"})
        tries = [float(t) for t in re.findall(r"(?m)^ *([\d.]+) .*sends values to worker/1", trace)]
        self.assertEqual([round(time - tries[0], 3) for time in tries], [0, 5, 10])

    def test_a_host_resends_while_its_role_stands_still(self) -> None:
        faults = [
            {"drop_messages": "ps/0", "to": "worker/0", "times": 3, "after_step": 3},
            {"delay_messages": "worker/1", "delay": "500ms", "times": 1, "after_step": 3},
            {"pause": "ps/0", "for": "1m", "at_time": "1s"},
        ]
        trace = self.trace(faults)
        self.assertLess(self.time_of(trace, "worker/0 +computed .* at step 3"), 5)
        self.assertGreater(self.time_of(trace, "worker/1 +computed .* at step 3"), 60)

    def test_a_worker_that_dies_before_it_can_resend_its_gradient_stops_no_step(self) -> None:
        faults = [
            {"drop_messages": "worker/1", "to": "ps/0", "types": "push", "after_step": 3},
            {"kill": "worker/1", "at_time": "900ms"},
        ]
        for mode in "sync", "async":
            with self.subTest(mode):
                self.trace(faults, train={"steps": 6, "mode": mode}, expect={"end_step": 6})

    def test_a_long_outage_costs_no_work_for_each_try(self) -> None:
        fault = {"drop_messages": "ps/0", "for": "1h", "after_step": 3}
        trace = self.trace([fault], protocol={"resend_after": "1ms"})
        self.assertLess(trace.count("which meets"), 10)

    def test_resending_and_the_proof_of_a_hang_in_free_mode(self) -> None:
        fault = {"drop_messages": "ps/0", "after_step": 3}
        settings = {"options": ["--free"], "protocol": {"resend_after": "10ms"}}
        self.trace([fault | {"times": 3}], expect={"end_step": 6}, **settings)
        hang = {"outcome": "hang", "violations": ["progress"]}
        self.trace([fault | {"lasting": True}], expect=hang, **settings)


class Files(FaultCase):
    def test_a_short_write_returns_and_the_rest_is_another(self) -> None:
        fault = {"short_io": "ps/0", "bytes": 1000, "times": 1, "at": "save.write-shard"}
        pattern = r"ps/0 +write \S+shard-0\S+\D+(\d+)"
        whole = [int(size) for size in re.findall(pattern, self.trace([]))]
        cut = [int(size) for size in re.findall(pattern, self.trace([fault]))]
        self.assertEqual(cut, [1000, whole[0] - 1000, *whole[1:]])

    def test_nothing_is_done_in_a_folder_that_is_not_seen_until_it_is_revalidated(self) -> None:
        theirs = {"name": "theirs", "actor": "first_ps", "op": "write", "path": "tmp-{unique}/a"}
        ours = {"name": "ours", "op": "write", "path": "b-{unique}"}
        before = [
            theirs | {"content": "note", "before": "save.collect"},
            ours | {"content": "note", "before": "save.collect"},
        ]
        for call, row in [
            ("create", {"op": "write", "content": "note", "path": "tmp-{unique}/c"}),
            ("mkdir", {"op": "mkdir", "path": "tmp-{unique}/c"}),
            ("rename", {"op": "rename", "path": "tmp-{unique}/a", "to": "c"}),
            ("rename", {"op": "rename", "path": "b-{unique}", "to": "tmp-{unique}/c"}),
            ("unlink", {"op": "remove", "path": "tmp-{unique}/a"}),
        ]:
            with self.subTest(row):
                protocol = {"insert": [*before, row | {"name": "tried", "after": "save.collect"}]}
                # The fault begins at that very call, so that no look before it meets the fault.
                done = re.findall(rf"worker/0 +((?:{CALLS}) .*)", self.trace([], protocol=protocol))
                tried = next(each for each in done if re.match(rf"{call} .*tmp-\w+/[ac]", each))
                fault = {"late_files": "chief", "delay": "1m", "at_op": done.index(tried) + 1}
                trace = self.trace([fault], protocol=protocol)
                self.assertLess(self.time_of(trace, f"{tried}: No such file"), 5)
                self.assertGreater(self.time_of(trace, f"{tried}$"), 60)

    def test_a_rollback_misses_a_late_checkpoint_unless_it_revalidates(self) -> None:
        faults = [
            {"late_files": "ps/0", "delay": "1m", "after_step": 3},
            {"kill": "ps/1", "after_step": 3},
        ]
        self.assertRegex(self.trace(faults), r"ps/0 +open \S+step-2\S+: No such file")
        self.assertIn("[recovers]", self.trace(faults, protocol={"revalidate": False}, status=1))
