description: Serial folders hold each trainer's epoch and step, the model and each ps's part of the tables.
protocol: paddle
cluster: {evaluator: false}
launches:
  - faults: [{kill: all, after_step: 25}]
  - start: resume
expect: {resumed_from: 20, start_versions: 20, checkpoints: [20, 30, 40]}
