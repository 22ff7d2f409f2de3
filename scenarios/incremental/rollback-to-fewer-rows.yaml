version: 1
description: After a rollback a ps holds fewer rows than were marked as changed. None of those marks reaches a delta.
seed: 21831
cluster: {ps: 3, workers: 3}
train: {mode: async, steps: 4}
checkpoint: {async: true, full_every: 2, every: 1}
restart_delay: 0
launches:
  - faults: [{kill: ps/1, at_op: 5}]
expect: {checkpoints: [1, 2, 3, 4]}
