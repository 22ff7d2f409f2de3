description: Every kind of start with reset_param_version unset, true and false, before and after SINGA-42.
cluster: {evaluator: false}
train: {optimizer: sgd, steps: 24}
launches:
  - train: {steps: 20}
  - {}
matrix:
  protocol: [singa-pre42, singa]
  start:
    fresh: {launches.1.start: fresh, launches.1.checkpoint.dir: tuned}
    warm: {launches.1.start: warm, launches.1.checkpoint.dir: tuned, launches.1.from: [{dir: run, checkpoint: 20}]}
    resume: {launches.1.start: resume}
  reset:
    unset: {launches.1.reset_param_version: null}
    true: {launches.1.reset_param_version: true}
    false: {launches.1.reset_param_version: false}
expect: {start_step: 0, start_versions: 0, end_step: 24}
cells:
  # A resume at a due step rewrites its checkpoint in place, which breaks `durable`.
  - when: {start: resume}
    expect: {start_step: 20, start_versions: 20, violations: [durable]}
  - when: {protocol: singa, start: warm, reset: false}
    expect: {start_versions: 20}
  - when: {protocol: singa-pre42, start: warm, reset: [unset, false]}
    expect: {outcome: hang, end_step: 1, violations: [progress, counters, versions]}
  - when: {protocol: singa-pre42, start: warm, reset: true}
    expect: {violations: [roundtrip, equivalent]}
  - when: {protocol: singa-pre42, start: resume, reset: true}
    expect: {violations: [durable, roundtrip, equivalent]}
