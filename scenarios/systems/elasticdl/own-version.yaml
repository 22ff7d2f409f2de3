description: Each ps saves at its own version, so in async mode one folder's shards have seen different batches.
cluster: {workers: 4, evaluator: false}
train: {optimizer: sgd, mode: async}
checkpoint: {every: 2, keep: 0}
launches:
  # The worker dies between its pushes to ps/0 and ps/1, which count apart from then on.
  - faults:
      - {kill: worker/1, at: train.push, nth: 6}
      - {kill: all, after_step: 20}
  - {}
matrix:
  protocol: [elasticdl, atomic]
expect: {}
cells:
  - when: {protocol: elasticdl}
    expect: {violations_include: [cut]}
