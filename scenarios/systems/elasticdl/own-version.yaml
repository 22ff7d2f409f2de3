description: Each ps saves at its own version, so in async mode one folder's shards have seen different batches.
cluster: {workers: 4, evaluator: false}
train: {optimizer: sgd, mode: async, step_time: 1ms}
checkpoint: {every: 2, keep: 0}
launches:
  - faults: [{kill: all, after_step: 20}]
  - {}
matrix:
  protocol: [elasticdl, atomic]
expect: {}
cells:
  - when: {protocol: elasticdl}
    expect: {violations_include: [cut]}
