description: Of several checkpoints, a later one overrides an earlier one by name, and the rest stays.
protocol: singa
cluster: {evaluator: false}
train: {optimizer: sgd, steps: 10}
launches:
  - checkpoint: {dir: base}
  - train: {steps: 20}
    checkpoint: {dir: head}
    model: {tensors: {dense/bias: null}, tables: {item: null}}
  - start: warm
    from: [{dir: base, checkpoint: 10}, {dir: head, checkpoint: 20}]
    reset_param_version: false
expect:
  start_versions: {dense/bias: 10, item: 10, dense/kernel: 20, head/kernel: 20, user: 20}
