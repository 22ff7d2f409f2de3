description: Before SINGA-42, a warm start hangs after one step exactly when the saved version exceeds the start step.
cluster: {evaluator: false}
train: {optimizer: sgd, steps: 26}
launches:
  - train: {steps: 20}
    checkpoint: {dir: pretrain}
  - start: warm
    from: [{dir: pretrain, checkpoint: 20}]
matrix:
  protocol: [singa-pre42, singa]
  launches.1.start_step: [19, 20, 21]
expect: {end_step: 26}
cells:
  - when: {protocol: singa-pre42, launches.1.start_step: 19}
    expect: {outcome: hang, end_step: 20, violations_include: [progress]}
  # No hang, but workers and ps still start from different versions.
  - when: {protocol: singa-pre42, launches.1.start_step: 21}
    expect: {violations: [counters]}
