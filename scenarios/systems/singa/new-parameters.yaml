description: A new parameter starts at the start step. Without a reset the loaded ones do not, and a warning says so.
protocol: singa
cluster: {evaluator: false}
train: {optimizer: sgd, steps: 20}
launches:
  - checkpoint: {dir: pretrain}
  - start: warm
    from: [{dir: pretrain, checkpoint: 20}]
    model: {tensors: {task/bias: [1]}}
matrix:
  launches.1.reset_param_version: [true, false]
expect: {start_versions: 0}
cells:
  - when: {launches.1.reset_param_version: false}
    expect: {start_versions: {dense/kernel: 20, task/bias: 0}, warnings_include: [mixed versions]}
