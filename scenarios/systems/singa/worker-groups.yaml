description: Two worker groups on one server group add two versions a step, so before SINGA-42 even a resume hangs.
cluster: {evaluator: false}
train: {optimizer: sgd, worker_groups: 2}
launches:
  - faults: [{kill: all, after_step: 25}]
  - start: resume
matrix:
  protocol: [singa-pre42, singa]
expect: {resumed_from: 20, start_versions: 40, end_step: 40}
cells:
  # A resume at a due step rewrites its checkpoint in place, which breaks `durable`.
  - when: {protocol: singa}
    expect: {violations: [durable]}
  - when: {protocol: singa-pre42}
    expect: {outcome: hang, start_versions: 20, end_step: 21, violations_include: [progress]}
