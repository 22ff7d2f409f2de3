description: Fine-tuning resets the step, but inherits the schedule and the optimizer's counters.
report: https://github.com/deepspeedai/DeepSpeedExamples/pull/114
launches:
  - checkpoint: {dir: pretrain}
  - {start: warm, from: [{dir: pretrain}]}
matrix:
  variant:
    bug: {protocol.warm_keeps: [schedule, optimizer]}
    fix:
cells:
  - when: {variant: bug}
    expect: {start_step: 0, violations: [counters, equivalent]}
  - when: {variant: fix}
    expect: {start_step: 0}
