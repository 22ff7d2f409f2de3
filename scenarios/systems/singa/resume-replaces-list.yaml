description: Before SINGA-42 a resume kept the configured list too, and so failed once those files were gone.
cluster: {evaluator: false}
train: {optimizer: sgd}
launches:
  - train: {steps: 10}
    checkpoint: {dir: pretrain}
  - start: warm
    start_step: 10
    from: &configured [{dir: pretrain, checkpoint: 10}]
    faults: [{kill: all, after_step: 25}]
  - start: resume
    from: *configured
    before: [{damage: remove, dir: pretrain, checkpoint: 10}]
matrix:
  protocol: [singa-pre42, singa]
expect: {resumed_from: 20}
cells:
  # A resume at a due step rewrites its checkpoint in place, which breaks `durable`.
  - when: {protocol: singa}
    expect: {violations: [durable]}
  - when: {protocol: singa-pre42}
    expect: {outcome: failed, resumed_from: null, violations: [recovers], error_includes: pretrain}
