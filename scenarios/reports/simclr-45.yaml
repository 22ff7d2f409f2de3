description: Fine-tuning loads the step of the finished run, which already equals the limit, and exits without training.
report: https://github.com/google-research/simclr/issues/45
launches:
  - checkpoint: {dir: pretrain}
  - {start: warm, from: [{dir: pretrain}]}
matrix:
  variant:
    bug: {protocol.warm_keeps: [step]}
    fix:
cells:
  - when: {variant: bug}
    expect: {start_step: 40, checkpoints: [40], violations: [counters, once, equivalent]}
  - when: {variant: fix}
    expect: {start_step: 0, checkpoints: [20, 30, 40]}
