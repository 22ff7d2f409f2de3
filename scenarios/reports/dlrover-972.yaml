# The cause is inferred from a short note on the fix.
description: A save begins without waiting for the ranks to hold the same step.
report: https://github.com/intelligent-machine-learning/dlrover/pull/972
protocol: {updates: arrival}
train: {mode: async}
cluster: {workers: 4, evaluator: false}
launches:
  - faults:
      - {delay_messages: chief, to: ps/1, types: [plan], delay: 1s, after_step: 15}
      - {kill: all, at: save.done, nth: 2}
  - {}
matrix:
  variant:
    bug: {protocol.trigger.drain: false}
    fix: {protocol.trigger.drain: true}
cells:
  - when: {variant: bug}
    expect: {violations_include: [cut]}
  - when: {variant: fix}
    expect: {resumed_from: 20}
