version: 1
description: A power loss undoes one of several renames, and so leaves the same files under two names.
protocol: atomic
launches:
  - train: {steps: 5}
    faults:
      - {kill: evaluator, at: evaluate.read, nth: 2, by: evaluator}
      - {fsync_error: worker/0, times: 1, at: evaluate.read, nth: 2, by: evaluator}
      - {power_loss: posix, at: save.sync-parent, nth: 2, by: worker/0}
  - start: auto
seed: 77521
cluster: {ps: 2, workers: 1, evaluator: true}
train: {samples: 24, max_staleness: 2, step_time: 20ms, steps: 5}
checkpoint: {keep: 2, full_every: 5, every: 2}
evaluator: {throttle: 20ms}
restart_delay: 0
expect: {resumed_from: 2}
