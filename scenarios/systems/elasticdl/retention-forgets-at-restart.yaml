description: Each ps lists its saves in memory, so versions from before a restart stay for ever.
protocol: {base: elasticdl}
cluster: {ps: 1, evaluator: false}
train: {optimizer: sgd}
checkpoint: {every: 5, keep: 2}
launches:
  - faults: [{kill: all, after_step: 22}]
  - {}
matrix:
  protocol.prune: [first_remembered_if_valid, lowest]
expect: {checkpoints: [35, 40]}
cells:
  - when: {protocol.prune: first_remembered_if_valid}
    expect: {checkpoints: [15, 20, 35, 40]}
