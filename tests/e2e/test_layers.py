"""Faults really strike below the runtime's safety layers, and those layers make up for them."""

import re

from test_faults import FaultCase


class Messages(FaultCase):
    def test_each_try_can_be_lost_and_the_next_follows_on_time(self) -> None:
        fault = {"drop_messages": "ps/0", "to": "worker/1", "times": 3, "after_step": 3}
        trace = self.trace([fault], protocol={"resend_after": "5s"})
        tries = [float(t) for t in re.findall(r"(?m)^ *([\d.]+) .*sends values to worker/1", trace)]
        self.assertEqual([round(time - tries[0], 3) for time in tries], [0, 5, 10])

    def test_a_role_resends_while_it_is_busy(self) -> None:
        faults = [
            {"drop_messages": "ps/0", "types": "values", "times": 3, "after_step": 3},
            {"pause": "ps/0", "for": "1m", "at_time": "1500ms"},
        ]
        self.assertLess(self.time_of(self.trace(faults), "worker/1 +computes.*step 4"), 60)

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
            ("rename", {"op": "rename", "path": "tmp-{unique}/a", "to": "c"}),
            ("rename", {"op": "rename", "path": "b-{unique}", "to": "tmp-{unique}/c"}),
            ("unlink", {"op": "remove", "path": "tmp-{unique}/a"}),
        ]:
            with self.subTest(row):
                rows = [*before, row | {"name": "tried", "after": "save.collect"}]
                fault = {"late_files": "chief", "delay": "1m", "at_time": 0}
                trace = self.trace([fault], protocol={"insert": rows})
                miss = re.search(rf"worker/0 +({call} [^:\n]+): No such file", trace)
                assert miss, trace
                self.assertLess(self.time_of(trace, re.escape(miss[0])), 5)
                self.assertGreater(self.time_of(trace, re.escape(miss[1]) + "$"), 60)

    def test_a_rollback_misses_a_late_checkpoint_unless_it_revalidates(self) -> None:
        faults = [
            {"late_files": "ps/0", "delay": "1m", "after_step": 3},
            {"kill": "ps/1", "after_step": 3},
        ]
        self.assertRegex(self.trace(faults), r"ps/0 +open \S+step-2\S+: No such file")
        self.assertIn("[recovers]", self.trace(faults, protocol={"revalidate": False}, status=1))
