description: A job that saves no deltas still resumes from one, and spares its parents for as long as it is kept.
checkpoint: {every: 2, keep: 2}
train: {steps: 8}
launches:
  - {checkpoint: {full_every: 4}, faults: [{kill: all, after_step: 7}]}
  - {}
matrix:
  protocol: [atomic, in-place]
expect: {resumed_from: 6, checkpoints: [2, 4, 6, 8]}
