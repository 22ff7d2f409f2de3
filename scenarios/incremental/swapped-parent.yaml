description: With no manifest, a verified read knows a parent by its run and sequence.
protocol:
  base: in-place
  select: highest_loadable
  change: {restore.read-model: {verify: contents}, restore.read-trainer: {verify: contents}}
checkpoint: {every: 2, full_every: 4, keep: 0}
train: {steps: 8}
launches:
  - faults: [{kill: all, after_step: 7}]
  - {start: fresh, train: {seed: 2}, faults: [{kill: all, after_step: 3}]}
  - train: {seed: 2}
expect: {resumed_from: 2}
