import json
import shlex
from xml.etree import ElementTree

from harness import ROOT, Case

SMALL = "cluster: {ps: 1, workers: 1, evaluator: false}\ntrain: {steps: 2}\n"


class Matrix(Case):
    LABEL = "a `b` \"c\" <&> 'é'"

    def setUp(self):
        super().setUp()
        matrix = json.dumps({"description": ["plain", self.LABEL], "train.steps": [1, 2]})
        self.write("my suite.yaml", f"{SMALL}expect: {{end_step: 2}}\nmatrix: {matrix}")

    def test_json_and_junit_have_each_cell(self):
        lines = self.json_lines("run", "my suite.yaml", "--junit", "out.xml", status=1)
        cells = [(label, steps) for label in ("plain", self.LABEL) for steps in "12"]
        self.assertEqual(
            [(tuple(line["cell"].values()), line["pass"]) for line in lines],
            [(cell, cell[1] == "2") for cell in cells],
        )
        cases = ElementTree.parse(self.dir / "out.xml").iter("testcase")
        self.assertEqual(
            [(case.get("name"), case.find("failure") is None) for case in cases],
            [(f"my suite.yaml [description={a} train.steps={b}]", b == "2") for a, b in cells],
        )

    def test_each_file_gets_a_table_and_each_failure_a_replay(self):
        output = self.ckptsim("run", "my suite.yaml", "my suite.yaml", status=1).stdout
        self.assertEqual(output.count("FAIL  my suite.yaml  2 of 4 cells fail"), 2)
        self.assertRegex(output, r"\n  plain +FAIL +ok\n")
        self.assertEqual(output.count("replay:"), 2)
        verbose = self.ckptsim("run", "my suite.yaml", "-v", status=1).stdout
        replay = shlex.split(verbose.rpartition("replay: ckptsim run")[2].splitlines()[0])
        alone = self.json("run", *replay, status=1)
        self.assertEqual(alone["cell"], {"description": self.LABEL, "train.steps": "1"})


class Files(Case):
    def test_format_1_keeps_its_meaning(self):
        cells = self.json_lines("run", ROOT / "tests/fixtures/scenario-format-1")
        for cell, version in zip(cells, (5, 30), strict=True):
            launches = cell["launches"]
            self.assertEqual(cell["seed"], 7)
            self.assertEqual([launch["resumed_from"] for launch in launches[:2]], [None, 10])
            self.assertEqual(launches[2]["start_versions"]["größe/kernel"], version)

    def test_what_init_writes_passes(self):
        self.ckptsim("init")
        self.assertEqual(self.json("run", ".")["launches"][1]["resumed_from"], 10)

    def test_a_file_is_found_beside_the_scenario_or_where_it_was_named(self):
        for folder, ps in (("suite", ["a:1"]), (".", ["a:1", "b:1"])):
            self.write(f"{folder}/tf.json", json.dumps({"cluster": {"chief": ["c:1"], "ps": ps}}))
        self.write("suite/s.yaml", "tf_config: tf.json\nlaunches: [{hosts: {ps/1: x}}]")
        self.assertIn("unknown role 'ps/1'", self.ckptsim("run", "suite", status=2).stderr)
        self.ckptsim("run", "suite", "--set", "tf_config=tf.json")

    def test_no_pattern_in_a_plan_reaches_out_of_the_run(self):
        bystanders = [self.write(name, "mine") for name in ("file", "tmp/file")]
        patterns = [".{any}", "..{any}", ".{any}/.{any}/.{any}/{any}", "{any}/{any}"]
        scenario = {
            "protocol": {"insert": [{"after": "save.tidy", "name": "x", "op": "remove"}]},
            "matrix": {"protocol.insert.0.path": patterns},
        }
        self.write("s.yaml", json.dumps(scenario))
        cells = self.json_lines("run", "s.yaml", status=1, env={"TMPDIR": str(self.dir / "tmp")})
        self.assertEqual([cell["pass"] for cell in cells], [True, True, True, False])
        self.assertEqual([path.read_text() for path in bystanders], ["mine", "mine"])
