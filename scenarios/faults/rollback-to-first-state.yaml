description: A ps dies before the first save, so the job goes back to where the launch began, not to an earlier run.
train: {steps: 20}
launches:
  - {}
  - faults: [{kill: ps/0, after_step: 5}]
matrix:
  start:
    fresh: {launches.1.start: fresh}
    warm: {launches.1.start: warm, launches.1.from: [{checkpoint: 10}]}
expect: {start_step: 0, resumed_from: null, end_step: 20}
