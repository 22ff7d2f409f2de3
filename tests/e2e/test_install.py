"""make install, make deb, and the script that fetches missing packages."""

import os
import re
import shlex
import shutil
import subprocess
import unittest

from harness import BUILD, CKPTSIM, ROOT, Case


def output(*command, status=0, env=None, **options):
    inherited = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    done = subprocess.run(
        command,
        env={**inherited, **(env or {})},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
        **options,
    )
    assert done.returncode == status, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout + done.stderr


def make(*words):
    """-o all: the binary under test must not be rebuilt while other tests run it."""
    return output("make", "-C", ROOT, "-o", "all", f"BUILD={BUILD}", *words)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def options_by_command():
    commands = re.findall(r"(?m)^  (\S+) ", output(CKPTSIM, "--help"))
    assert {"run", "plot", "crashtest"} <= set(commands)
    row = re.compile(r"(?m)^  (?:-., )?(--\S+)")
    helps = {name: output(CKPTSIM, name, "--help") for name in commands}
    return {name: row.findall(text.split("\n\n")[2]) for name, text in helps.items()}


class Install(Case):
    def test_an_installation_works_alone_and_uninstalls_cleanly(self):
        where = [f"DESTDIR={self.dir}/my stage", "PREFIX=/opt/sim"]
        root = self.dir / "my stage/opt/sim"
        make("install", *where)
        for path in root.rglob("*"):
            self.assertTrue(path.stat().st_mode & 0o004, f"others cannot read {path}")

        search = {"PKG_CONFIG_PATH": str(root / "share/pkgconfig")}
        version = output("pkg-config", "--modversion", "ckptsim", env=search)
        self.assertEqual(output(root / "bin/ckptsim", "--version"), f"ckptsim {version}")
        flags = shlex.split(output("pkg-config", "--cflags", "ckptsim", env=search))
        plugins = root / "share/ckptsim/scenarios/plugins"
        output("cc", "-shared", "-fPIC", *flags, "-o", self.dir / "p.so", plugins / "example.c")
        self.write("job.yaml", "protocol: {rebase: ./p.so}")
        crash = plugins / "../faults/crash.yaml"
        report = output(root / "bin/ckptsim", "run", "job.yaml", crash, cwd=self.dir)
        self.assertIn("2 passed, 0 failed", report)

        (plugins / "mine.yaml").touch()
        make("uninstall", *where)
        self.assertEqual(files_under(root), {"share/ckptsim/scenarios/plugins/mine.yaml"})
        self.assertFalse((root / "share/doc/ckptsim").exists())

    @unittest.skipUnless(shutil.which("dpkg-shlibdeps"), "this is not Debian or Ubuntu")
    def test_the_package_holds_the_program_and_names_its_libraries(self):
        package = output("sim/package/deb.sh", BUILD, "0.0.0", cwd=ROOT).split("DEB")[-1].strip()
        self.addCleanup(os.remove, package)
        self.assertRegex(output("dpkg-deb", "--field", package, "Depends"), "liburing.*libyaml")
        listing = output("dpkg-deb", "--contents", package)
        self.assertRegex(listing, r"-rwxr-xr-x root/root .* \./usr/bin/ckptsim\n")
        self.assertIn("./usr/share/man/man1/ckptsim.1.gz", listing)

    def test_the_manual_page_has_every_option_under_its_command(self):
        page = output("groff", "-man", "-Tascii", "-P-cbou", "-ww", BUILD / "ckptsim.1")
        self.assertNotRegex(page, "warning:|@[A-Z]+@")
        for command, options in options_by_command().items():
            section = re.search(rf"(?s)\n   {command}\n.*?\n {{0,3}}\S", page)[0]
            for option in options:
                self.assertRegex(section, rf"(?m)^ +(-., )?{option}\b")


class Completion(unittest.TestCase):
    def complete(self, *words):
        script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                    _ckptsim "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
        completion = ROOT / "sim/package/completion.bash"
        return output("bash", "-c", script, completion, CKPTSIM, *words).split()

    def test_every_command_and_option(self):
        for command, options in options_by_command().items():
            self.assertIn(command, self.complete(command[:2]))
            self.assertEqual(self.complete(command, "--"), options)

    def test_lists_of_words(self):
        self.assertEqual(self.complete("list", "p"), ["presets", "points"])
        self.assertEqual(self.complete("crashtest", "--disk", ""), ["kill", "ext4", "posix"])

    def test_the_rest_is_left_to_file_names(self):
        self.assertEqual(self.complete("run", "--keep", ""), [])
        self.assertEqual(self.complete("crashtest", "--", "python", "--"), [])


class MissingPackages(Case):
    """Stand-ins take the place of the system's tools, so nothing is really installed."""

    def ask(self, *words, uid=0):
        tools = {
            "dpkg-query": "echo installed gcc; echo not-installed libyaml-dev",
            "id": f"echo {uid}",
            "apt-get": 'echo "RAN apt-get $*"',
            "sudo": 'echo "RAN sudo"; exec "$@"',
        }
        for name, script in tools.items():
            self.write(name, f"#!/bin/sh\n{script}\n").chmod(0o755)
        path = {"PATH": f"{self.dir}:{os.environ['PATH']}", "INSTALL_PACKAGES": "yes"}
        return output("make", "-C", ROOT, "BUILD_PACKAGES=gcc libyaml-dev", *words, env=path)

    def test_root_installs_only_what_is_missing_and_says_so(self):
        said = self.ask("build-packages")
        self.assertRegex(said, r"Installing missing packages .*: libyaml-dev\n")
        self.assertRegex(said, r"RAN apt-get .* install --no-install-recommends libyaml-dev\n")
        self.assertNotIn("RAN sudo", said)

    def test_others_go_through_sudo(self):
        self.assertRegex(self.ask("build-packages", uid=1000), r"RAN sudo\nRAN apt-get .* install")

    def test_plain_make_and_the_switch_only_name_them(self):
        for words in (["name-packages"], ["test-packages", "INSTALL_PACKAGES=no"]):
            said = self.ask(*words)
            self.assertRegex(said, "sudo apt-get install.* libyaml-dev")
            self.assertNotIn("RAN", said)
