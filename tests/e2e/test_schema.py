import json
import subprocess

from harness import ROOT, Case

# Debian's packages serve the system's Python, which need not be the one that runs the tests.
SYSTEM_PYTHON = "/usr/bin/python3"
VALIDATE = """
import json, sys, jsonschema, yaml
schema = json.load(open(sys.argv[1]))
jsonschema.Draft7Validator.check_schema(schema)
validator = jsonschema.Draft7Validator(schema)
for path in sys.argv[2:]:
    with open(path, "rb") as file:
        if not validator.is_valid(json.loads(json.dumps(yaml.load(file, yaml.CSafeLoader)))):
            print(path)
"""


class Schema(Case):
    def refused(self, paths):
        schema = self.write("schema.json", self.ckptsim("schema").stdout)
        output = subprocess.check_output([SYSTEM_PYTHON, "-c", VALIDATE, schema, *paths], text=True)
        return output.splitlines()

    def test_it_accepts_every_shipped_scenario(self):
        paths = [*ROOT.glob("scenarios/**/*.yaml"), *ROOT.glob("tests/fixtures/scenario-*/*.yaml")]
        self.assertGreater(len(paths), 2)
        self.assertEqual(self.refused(paths), [])

    def test_it_refuses_mistakes(self):
        mistakes = [
            "trian: {}",
            "train: {steps: many}",
            "train: {optimizer: adma}",
            "cluster: {ps: 0}",
            "protocol: atomc",
            "protocol: {rebase: standrd}",
            "protocol: {rebase: {comand: [x]}}",
            "model: {tables: {t: {row: 1}}}",
            "launches: [{faults: [{kill: all, afterstep: 1}]}]",
            "expect: {violations: [progres]}",
        ]
        paths = [str(self.write(f"{i}.yaml", text)) for i, text in enumerate(mistakes)]
        self.assertEqual(self.refused(paths), paths)

    def test_the_reference_is_in_step_with_the_key_tables(self):
        written = (ROOT / "docs/keys.md").read_text().split("sim/scenario -->\n\n")[1]
        tables = self.ckptsim("schema", "--markdown").stdout
        self.assertTrue(written == tables, "docs/keys.md is behind; run `make reference`")


class Init(Case):
    def test_it_writes_a_scenario_and_its_schema(self):
        written = self.json("init", "my tests/größe.yaml")
        text = (self.dir / written["scenario"]).read_text()
        self.assertIn("$schema=ckptsim.schema.json\n", text)
        schema = json.loads((self.dir / "my tests/ckptsim.schema.json").read_text())
        self.assertEqual(schema, self.json("schema"))

    def test_it_overwrites_nothing(self):
        mine = [self.write(name, "mine") for name in ("scenario.yaml", "ckptsim.schema.json")]
        (self.dir / "link.yaml").symlink_to("elsewhere")
        self.assertIn("exists", self.ckptsim("init", status=2).stderr)
        self.assertIn("exists", self.ckptsim("init", "link.yaml", status=2).stderr)
        self.assertIsNone(self.json("init", "--example", "version-reset")["schema"])
        self.assertEqual([path.read_text() for path in mine], ["mine", "mine"])
        self.assertFalse((self.dir / "elsewhere").exists())
