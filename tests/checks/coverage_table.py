"""Sums llvm-cov's summary by folder, and fails below the percentage that it is given."""

import json
import os
import sys
from collections import Counter

covered, lines = Counter(), Counter()
for file in json.load(sys.stdin)["data"][0]["files"]:
    folder = "/".join(os.path.relpath(file["filename"]).split("/")[:2])
    for row in (folder, "total"):
        covered[row] += file["summary"]["lines"]["covered"]
        lines[row] += file["summary"]["lines"]["count"]

for row in sorted(+lines):  # without folders that hold no code
    print(f"  {row:20} {covered[row] / lines[row]:6.1%}  {covered[row]:6} of {lines[row]} lines")
if 100 * covered["total"] < float(sys.argv[1]) * lines["total"] or not lines["total"]:
    sys.exit(f"line coverage is under {sys.argv[1]}%")
