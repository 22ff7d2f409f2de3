version: 1
description: The job survives a crash, a missing shard, a stale shard and a preemption.

# `sh` runs this in the folder of this file. {dir} is where it must keep its checkpoints, and it
# must resume from there by itself. Seed it, and keep it short: four saves are enough.
job: python3 train.py {dir}

# Each case is judged against a run without faults. The job must resume from its newest intact
# save, and then write the same saves as that run. Saves count from 1.
matrix:
  case:
    crash:
      launches:
        - faults: [{kill: all, after_save: 1}]
        - {}
    crash_in_a_save:
      launches:
        - faults: [{kill: all, in_save: 2, after_bytes: 1}]
        - {}
    # Some state is lost only when a resumed run is resumed.
    second_crash:
      launches:
        - faults: [{kill: all, after_save: 1}]
        - faults: [{kill: all, after_save: 2}]
        - {}

    # `shard` counts the files of a save from the largest, which is 0. To name one, write a pattern
    # in its place, as in file: "*.safetensors". If your job should stop with an error here, and
    # not fall back, give the second launch may_refuse: true.
    missing_shard:
      launches:
        - faults: [{kill: all, after_save: 2}]
        - before: [{damage: remove, save: 2, shard: 0}]
    # A save may have only one file, so damage to any other is optional.
    missing_second_shard:
      launches:
        - faults: [{kill: all, after_save: 2}]
        - before: [{damage: remove, save: 2, shard: 1, optional: true}]
    # The file is replaced with its namesake from the save before.
    stale_shard:
      launches:
        - faults: [{kill: all, after_save: 2}]
        - before: [{damage: stale, save: 2, shard: 0}]
    stale_second_shard:
      launches:
        - faults: [{kill: all, after_save: 2}]
        - before: [{damage: stale, save: 2, shard: 1, optional: true}]

    # SIGTERM, and SIGKILL once the grace period is over.
    preemption:
      launches:
        - faults: [{sigterm: all, after_save: 1, grace: 30s}]
        - {}
    # Best is a pattern for a line that your job prints within a step, as in "step 5 loss".
    preemption_in_a_step:
      launches:
        - faults: [{sigterm: all, at_output: ".", nth: 5, grace: 30s, optional: true}]
        - {}
