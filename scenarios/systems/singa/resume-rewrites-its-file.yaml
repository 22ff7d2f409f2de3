description: A resume at a due step rewrites in place the file that it loaded, and a second crash then loses it.
protocol: {base: singa}
cluster: {workers: 1, evaluator: false}
train: {optimizer: sgd}
launches:
  - faults: [{kill: all, after_step: 25}]
  # The fourth operation on files is the write that follows the truncating open.
  - faults: [{kill: all, at_op: 9}]
  - {}
matrix:
  protocol.trigger.at_start: [when_due, never]
expect: {}
cells:
  - when: {protocol.trigger.at_start: when_due}
    expect: {outcome: failed, violations: [recovers]}
