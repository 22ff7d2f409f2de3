"""Does inspect agree with the framework's own loader, on whole and on damaged checkpoints?

    python agreement.py CKPTSIM torch|tf [NAME...] [--fixtures FOLDER] [--verbose]

Has the framework write each folder of tests/frameworks, then damages each file of the newest save
in each way. NAME may be a glob. Lines in capitals are disagreements, and make the status 1.
"""

import argparse
import collections
import fnmatch
import importlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "frameworks"))
import fixture as fixtures


def damages(whole, earlier):
    """Gives each damage's name and the file's new content, which is None for a missing file."""
    middle = len(whole) // 2
    yield "missing", None
    if whole:
        yield "empty", b""
        yield "cut short", whole[:middle]
        yield "bit flipped", whole[:middle] + bytes([whole[middle] ^ 4]) + whole[middle + 1 :]
        yield "zeroed", bytes(len(whole))
    if earlier and earlier.is_file() and earlier.read_bytes() != whole:
        yield "stale", earlier.read_bytes()


def files_to_damage(fixture, folder):
    """Gives each file that is not of an older save, with its like in the save before."""
    newest = fixture.resumes_from(folder)
    older = [save for save in fixture.saves(folder) if save != newest]
    older = [save for save in older if save != newest.resolve()]
    for path in sorted(folder.rglob("*")):
        name = str(path.relative_to(folder))
        stems = [str(save.relative_to(folder)).removesuffix(".index") for save in older]
        if not path.is_file() or any(name.startswith(stem) for stem in stems):
            continue
        stem = str(newest.relative_to(folder)).removesuffix(".index")
        like = stems[0] + name[len(stem) :] if stems and name.startswith(stem) else None
        yield name, like and folder / like


def load(fixture, folder):
    try:
        save = fixture.resumes_from(folder)
        return save, fixture.contents(save)
    except Exception as error:  # noqa: BLE001 (any failure of the loader is an outcome)
        return None, f"{type(error).__name__}: {error}".splitlines()[0][:100]


def inspect(ckptsim, folder):
    done = subprocess.run([ckptsim, "inspect", "--json", folder], capture_output=True, timeout=60)
    return done.returncode, json.loads(done.stdout or "{}")


def same(one, other):
    """Compares as text, so that NaN equals itself."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def leaves_no_trace(damage, report, loaded, expected):
    """Without a checksum a flipped bit cannot be seen, nor a stale file that has no counter."""
    if damage == "bit flipped":
        return any(save.get("checked") != "checksums" for save in report.get("checkpoints", []))
    if damage != "stale" or isinstance(loaded, str):
        return False
    changed = [v for name, v in loaded["parts"].items() if not same(v, expected["parts"].get(name))]
    numbers = [v["sum"] if isinstance(v, dict) and v.get("shape") == [] else v for v in changed]
    return fixtures.STEPS[0] not in numbers


def judge(ckptsim, fixture, folder, truth, damage):
    """Gives the verdict, and what each side said."""
    status, report = inspect(ckptsim, folder)
    save, loaded = load(fixture, folder)
    expected = truth["saves"][truth["resumes_from"]]
    whole = any(same(loaded, contents) for contents in truth["saves"].values())
    if save is None:
        outcome = f"fails ({loaded})"
    else:
        outcome = f"loads step {loaded['step']}" if whole else "loads wrong values silently"
    if status not in (0, 1):
        verdict = "REFUSED" if status == 2 else "CRASHED"
    elif status == 1 and damage is None:
        verdict = "FALSE ALARM"
    elif status == 1:
        verdict = "stricter" if same(loaded, expected) else "agree"
    elif not whole:
        verdict = "no trace" if leaves_no_trace(damage, report, loaded, expected) else "FALSE PASS"
    else:
        # Some systems number their saves by epoch or by count, and store no step.
        named = damage != "stale" and Path(report["resume_checkpoint"] or "").name == save.name
        verdict = "agree" if named or report["resume_from"] == loaded["step"] else "WRONG STEP"
    return verdict, f"inspect exits {status} at step {report.get('resume_from')}, loader {outcome}"


def trials(ckptsim, fixture, original, truth):
    yield "whole", *judge(ckptsim, fixture, original, truth, None)
    for name, earlier in files_to_damage(fixture, original):
        for damage, content in damages((original / name).read_bytes(), earlier):
            # TensorFlow caches by path, so each copy gets a new one.
            with tempfile.TemporaryDirectory() as scratch:
                folder = shutil.copytree(original, Path(scratch, original.name), symlinks=True)
                if content is None:
                    (folder / name).unlink()
                else:
                    (folder / name).write_bytes(content)
                yield f"{name} {damage}", *judge(ckptsim, fixture, folder, truth, damage)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("ckptsim", type=lambda path: Path(path).resolve())
    parser.add_argument("framework", choices=("torch", "tf"))
    parser.add_argument("names", nargs="*", default=["*"])
    parser.add_argument("--fixtures", type=Path, help="keep the folders here, and reuse them")
    parser.add_argument("--verbose", action="store_true", help="show agreements too")
    options = parser.parse_args()
    known = importlib.import_module(f"{options.framework}_fixtures").FIXTURES
    for pattern in options.names:
        if not fnmatch.filter(known, pattern):
            parser.error(f"no fixture matches {pattern}: there are {', '.join(known)}")
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        root = (options.fixtures or Path(scratch)).resolve()
        for name, fixture in known.items():
            if not any(fnmatch.fnmatch(name, pattern) for pattern in options.names):
                continue
            if not (root / f"{name}.json").exists():
                fixtures.write(name, fixture, root)
            truth = json.loads((root / f"{name}.json").read_text())
            counts = collections.Counter()
            for what, verdict, detail in trials(options.ckptsim, fixture, root / name, truth):
                counts[verdict] += 1
                failed |= verdict.isupper()
                if verdict.isupper() or options.verbose:
                    print(f"  {verdict}: {name}, {what}: {detail}")
            print(f"{name}:", ", ".join(f"{n} {v}" for v, n in counts.items()), flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
