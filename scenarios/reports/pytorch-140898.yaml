# This models the effect. The thread ties it to uncleared gradients, and gives no deeper cause.
description: The optimizer state is saved, but comes back empty with no error.
report: https://github.com/pytorch/pytorch/issues/140898
train: {optimizer: momentum}
launches:
  - faults: [{kill: all, after_step: 25}]
  - {}
matrix:
  variant:
    bug: {protocol.restores: [dense, tables, versions, step, schedule, data, generator]}
    fix:
cells:
  - when: {variant: bug}
    expect: {violations: [roundtrip, equivalent]}
  - when: {variant: fix}
    expect: {resumed_from: 20}
