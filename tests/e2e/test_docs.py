"""Follows each page as a reader would, from top to bottom, and checks its links.

A ```sh block is run and must exit 0. A block whose first line is `# name.ext` is written to that
file first, and a scenario that the page never mentions again is run too.
"""

import os
import re
import shutil
import subprocess
from urllib.parse import unquote

from harness import BUILD, ROOT, Case

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
# bash -e never stops at `! command`, and bad input would satisfy it as well as a finding does.
NEGATED = re.compile(r"^! ((?:.*\\\n)*.*)", re.MULTILINE)
MUST_EXIT_1 = r"if \1\nthen false; else test $? = 1; fi"


def blocks(text):
    for match in BLOCK.finditer(text):
        indent, language, body = match.groups()
        line = text.count("\n", 0, match.start()) + 1
        yield line, language, re.sub(f"(?m)^{indent}", "", body)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Docs(Case):
    def shell(self, script, where):
        done = subprocess.run(
            ["bash", "-e", "-c", NEGATED.sub(MUST_EXIT_1, script)],
            cwd=self.dir,
            env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=600,
            check=False,
        )
        self.assertEqual(done.returncode, 0, f"{where}\n{script}{done.stdout}{done.stderr}")

    def follow(self, page):
        shutil.copytree(ROOT / "scenarios", self.dir / "scenarios")
        found = list(blocks(page.read_text()))
        for line, language, body in found:
            where = f"{page.relative_to(ROOT)}:{line}"
            named = re.match(r"# ([\w./-]+\.\w+)\n", body)
            if language == "sh":
                self.shell(body, where)
            elif named:
                self.write(named[1], body)
                if language == "yaml" and sum(named[1] in other for *_, other in found) == 1:
                    self.shell(f"ckptsim run {named[1]}\n", where)

    def test_every_relative_link_leads_somewhere(self):
        broken = []
        for page in PAGES:
            prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
            for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", prose):
                path, _, anchor = unquote(link).partition("#")
                target = page.parent / path if path else page
                if not target.exists() or (anchor and anchor not in anchors(target)):
                    broken.append(f"{page.relative_to(ROOT)}: {link}")
        self.assertEqual(broken, [])


for each in PAGES:
    if any(kind == "sh" or body.startswith("# ") for _, kind, body in blocks(each.read_text())):
        name = re.sub(r"\W", "_", each.stem.lower())
        setattr(Docs, f"test_{name}", lambda self, page=each: self.follow(page))
