description: With one version kept, the first ps to finish deletes the only whole one. Keeping two is safe in sync mode.
protocol: elasticdl
cluster: {ps: 4, evaluator: false}
train: {optimizer: sgd}
checkpoint: {every: 2}
matrix:
  checkpoint.keep: [1, 2]
expect: {}
cells:
  - when: {checkpoint.keep: 1}
    expect: {violations: [durable]}
