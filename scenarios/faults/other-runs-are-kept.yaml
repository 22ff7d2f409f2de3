description: A new run in a used folder deletes its own old checkpoints, and none of the earlier run's.
checkpoint: {every: 4, keep: 2}
launches:
  - train: {steps: 12}
  - {start: fresh, train: {steps: 9}, checkpoint: {every: 3, keep: 1}}
expect: {checkpoints: [8, 9, 12]}
