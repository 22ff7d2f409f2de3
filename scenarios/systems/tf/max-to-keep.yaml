description: The list of checkpoints is refilled from the state file, so max_to_keep holds across a restart.
cluster: {evaluator: false}
checkpoint: {every: 5, keep: 2}
launches:
  - faults: [{kill: all, after_step: 22}]
  - {}
matrix:
  protocol: [tf-v1, tf-v2]
  checkpoint.keep: [2, 0]
expect: {checkpoints: [35, 40]}
cells:
  - when: {checkpoint.keep: 0}
    expect: {checkpoints: [5, 10, 15, 20, 25, 30, 35, 40]}
