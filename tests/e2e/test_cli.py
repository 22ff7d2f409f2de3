from harness import Case


class CommandLine(Case):
    def test_version(self):
        self.assertRegex(self.ckptsim("--version").stdout, r"^ckptsim \d+\.\d+\.\d+\n$")

    def test_no_command_is_bad_input(self):
        self.assertIn("usage:", self.ckptsim(status=2).stderr)
