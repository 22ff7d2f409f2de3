description: Workers count versions themselves during warm-up, so the hang comes one step after it.
cluster: {evaluator: false}
train: {optimizer: sgd, steps: 20}
launches:
  - checkpoint: {dir: pretrain}
  - start: warm
    from: [{dir: pretrain, checkpoint: 20}]
    train: {warmup_steps: 5}
matrix:
  protocol: [singa-pre42, singa]
expect: {end_step: 20}
cells:
  - when: {protocol: singa-pre42}
    expect: {outcome: hang, end_step: 6, violations_include: [progress]}
