"""Seeded scenarios with random mixes of faults, all of which `atomic` must survive."""

import random

ROLES = ["ps/0", "ps/1", "chief", "worker/1", "evaluator", "all"]
POINTS = """restore.select restore.read-shards restore.collect restore.rebase restore.done
    train.pull train.push train.apply save.begin save.create save.write-shard save.sync-shard
    save.write-manifest save.sync-folder save.publish save.sync-parent save.prune save.done
    prune.file evaluate.select evaluate.read evaluate.report""".split()  # noqa: SIM905
TIMES = ["1ms", "50ms", "2s", "1m"]

KINDS = {
    "kill": (ROLES, {}),
    "power_loss": (["kill", "ext4", "posix"], {}),
    "sigterm": (["all"], {"grace": TIMES}),
    "end_of_input": (["all"], {}),
    "second_job": (["same", "fresh"], {"steps": [6, 12]}),
    "io_error": (ROLES, {"error": ["EIO", "ESTALE", "EACCES"], "times": [1, 1, 2, 20]}),
    "disk_full": (ROLES, {"for": TIMES}),
    "fsync_error": (ROLES, {"times": [1, 2]}),
    "short_io": (ROLES, {"bytes": [50, 1000]}),
    "slow_io": (ROLES, {"delay": TIMES}),
    "late_files": (ROLES, {"delay": TIMES}),
    "clock_skew": (ROLES, {"behind": ["1s", "1h"]}),
    "pause": (ROLES, {"for": TIMES}),
    "slow": (ROLES, {"factor": [3, 100]}),
    "delay_messages": (ROLES, {"delay": TIMES, "times": [1, 5, 100]}),
    "drop_messages": (ROLES, {"times": [1, 5]}),
    "repeat_messages": (ROLES, {"times": [1, 50]}),
}


def draw_fault(dice, kind):
    values, keys = KINDS[kind]
    fault = {kind: dice.choice(values)} | {key: dice.choice(some) for key, some in keys.items()}
    fault |= dice.choice(
        [
            {"after_step": dice.randint(0, 12)},
            {"at": dice.choice(POINTS), "nth": dice.choice([1, 1, 2, 3])},
            {"at_op": dice.randint(1, 60)},
            {"at_time": f"{dice.randint(0, 1200)}ms"},
        ]
    )
    if dice.random() < 0.1:
        fault["after_bytes"] = dice.randint(0, 9000)
    return fault


def draw_scenario(seed):
    """Two launches with faults, and a third without, which must complete."""
    dice = random.Random(seed)
    kinds = dice.sample(sorted(KINDS), 4) + ["kill"]
    faults = [[draw_fault(dice, dice.choice(kinds)) for _ in range(count)] for count in (4, 2)]
    for some in faults:
        # The lock lapses while the chief is dead; docs/faults.md names that limit.
        if any(fault.get("kill") == "chief" for fault in some):
            some[:] = [fault for fault in some if "second_job" not in fault]
    return {
        "seed": seed,
        "train": {"steps": 12, "mode": dice.choice(["sync", "async"])},
        "checkpoint": {"every": 3, "keep": dice.choice([1, 2]), "async": dice.random() < 0.4},
        "launches": [{"faults": some} for some in faults] + [{}],
    }
