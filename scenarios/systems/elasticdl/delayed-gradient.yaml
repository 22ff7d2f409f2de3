description: A gradient that arrives late is refused by its version. A ps that takes every gradient applies it stale.
protocol: {base: elasticdl}
cluster: {workers: 3, evaluator: false}
train: {optimizer: sgd, grads_to_wait: 2, sync_version_tolerance: 1}
launches:
  - faults: [{delay_messages: worker/1, types: [push], delay: 1s, times: 2, after_step: 15}]
matrix:
  protocol.admit: [not_older, all]
expect: {}
cells:
  - when: {protocol.admit: all}
    expect: {violations: [versions]}
