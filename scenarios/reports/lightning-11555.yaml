description: The step counter is one too high after a resume, so the job ends an update short.
report: https://github.com/Lightning-AI/pytorch-lightning/issues/11555
launches:
  - faults: [{kill: all, after_step: 25}]
  - {}
matrix:
  variant:
    bug: {protocol.offsets.step: 1}
    fix: {protocol.offsets.step: 0}
cells:
  - when: {variant: bug}
    expect: {start_step: 21, violations: [counters, once, equivalent]}
  - when: {variant: fix}
    expect: {start_step: 20}
