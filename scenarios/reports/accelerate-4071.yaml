description: A resume inside the second epoch keeps its place, but shuffles as in the first.
report: https://github.com/huggingface/accelerate/pull/4071
# An epoch is 16 steps.
launches:
  - faults: [{kill: all, after_step: 25}]
  - {}
matrix:
  variant:
    bug: {protocol.restores_epoch: false}
    fix: {protocol.restores_epoch: true}
cells:
  - when: {variant: bug}
    expect: {violations: [counters, once, equivalent]}
  - when: {variant: fix}
    expect: {resumed_from: 20}
