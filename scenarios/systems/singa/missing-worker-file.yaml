description: A resume takes whatever files have the highest step, and initialises the rest. atomic falls back.
cluster: {evaluator: false}
train: {optimizer: sgd}
launches:
  - faults: [{kill: all, after_step: 25}]
  - before: [{damage: remove, checkpoint: 20, shard: 1}]
matrix:
  protocol: [singa, atomic]
expect: {resumed_from: 10}
cells:
  - when: {protocol: singa}
    expect: {resumed_from: 20, violations: [complete, roundtrip, equivalent]}
