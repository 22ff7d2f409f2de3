"""The shape of the source tree: the order of its folders, and one meaning for each name."""

import re
import shutil
import subprocess
from collections import defaultdict

from harness import BUILD, ROOT, Case


def sources(pattern):
    return sorted(path for top in ("runtime", "sim") for path in (ROOT / top).rglob(pattern))


class Names(Case):
    def test_no_type_is_declared_twice(self):
        places = defaultdict(list)
        for path in sources("*.[ch]"):
            for name in re.findall(r"\b(?:struct|enum|union) (\w+) \{", path.read_text()):
                places[name].append(str(path.relative_to(ROOT)))
        self.assertIn("scenario", places)
        self.assertEqual({name: paths for name, paths in places.items() if len(paths) > 1}, {})

    def test_all_headers_compile_together(self):
        everything = self.write("all.c", "".join(f'#include "{h}"\n' for h in sources("*.h")))
        folders = [f"-I{folder}" for folder in (ROOT, ROOT / "runtime/include", BUILD / "gen")]
        done = subprocess.run(
            ["cc", "-std=gnu11", "-D_GNU_SOURCE", "-Werror", "-fsyntax-only", *folders, everything],
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(done.returncode, 0, done.stderr)


class Layers(Case):
    def refusal(self, includes):
        """What make says of a tree in which each file includes one header, or None if it passes."""
        shutil.rmtree(self.dir)
        self.write("tests/tests.mk", "")
        for name in "Makefile", "sim/layers.awk":
            self.write(name, (ROOT / name).read_text())
        for name, header in includes.items():
            self.write(name, f'#include "{header}"\n')
        done = subprocess.run(
            ["make", "BUILD=build", "build/layers"],
            cwd=self.dir,
            capture_output=True,
            text=True,
            check=False,
        )
        return done.stderr if done.returncode else None

    def test_a_folder_includes_only_those_before_it(self):
        self.assertIsNone(self.refusal({"sim/check/a.c": "sim/base/b.h"}))
        for name, header, message in [
            ("sim/base/a.h", "sim/check/b.h", "a.h:1: error: sim/base/ may not include sim/check/"),
            ("runtime/io/a.c", "sim/base/b.h", "runtime/ may not include sim/base/b.h"),
            ("sim/base/a.c", "../check/b.h", "from the top of the tree"),
            ("sim/novel/a.c", "sim/base/b.h", "sim/novel/ has no place"),
        ]:
            with self.subTest(name):
                self.assertIn(message, self.refusal({name: header}))

    def test_subfolders_form_no_cycle(self):
        one_way = {"sim/perf/bench/a.c": "sim/perf/plot/b.h"}
        self.assertIsNone(self.refusal(one_way))
        message = self.refusal({**one_way, "sim/perf/plot/b.h": "sim/perf/bench/c.h"})
        self.assertIn("sim/perf/plot", message)
        self.assertIn("include each other", message)
