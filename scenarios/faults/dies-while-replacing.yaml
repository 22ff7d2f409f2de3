version: 1
description: A new run dies just after it sets aside an earlier run's checkpoint, and a resume puts that back.
cluster: {ps: 1, workers: 1, evaluator: false}
checkpoint: {every: 2, keep: 0}
train: {steps: 2}
launches:
  - train: {steps: 1}
  - {}
  # That operation is the second of the two renames.
  - {start: fresh, faults: [{kill: all, at_op: 26, by: worker/0}]}
  - {}
matrix:
  checkpoint.full_every: [1, 3]
expect: {resumed_from: 2, warnings_include: [run/step-2 was never replaced]}
