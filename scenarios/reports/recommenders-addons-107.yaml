description: A warm start covers only dense tensors, so a table holds just the rows that fine-tuning touches.
report: https://github.com/tensorflow/recommenders-addons/issues/107
launches:
  - checkpoint: {dir: pretrain}
  - {start: warm, from: [{dir: pretrain}], train: {steps: 2}}
matrix:
  variant:
    bug: {protocol.warm_restores: [dense, versions, step]}
    fix:
cells:
  - when: {variant: bug}
    expect: {violations: [roundtrip, equivalent]}
  - when: {variant: fix}
    expect: {start_step: 0}
