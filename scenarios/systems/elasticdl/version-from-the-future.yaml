description: A worker survives a rollback, is sent nothing newer, and has its gradient from the lost future accepted.
protocol: {base: elasticdl}
cluster: {evaluator: false}
train: {optimizer: sgd}
launches:
  - faults: [{kill: ps/1, after_step: 25}]
matrix:
  protocol.admit: [not_older, within_bound]
expect: {}
cells:
  - when: {protocol.admit: not_older}
    expect: {violations: [versions, equivalent]}
