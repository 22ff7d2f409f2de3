"""The presets' half of the scenarios that `make test-trainers` runs on a real TensorFlow cluster."""

from harness import ROOT, Case


class Presets(Case):
    def test_they_end_as_the_real_system_does(self):
        folder = ROOT / "tests/trainers/tensorflow"
        results = self.json_lines("run", folder, "--set", "only.system=preset")
        outcomes = [result["launches"][-1]["outcome"] for result in results]
        self.assertEqual(outcomes, ["completed", "hang", "failed", "completed", "failed"])
