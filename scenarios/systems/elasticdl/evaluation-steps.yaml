description: Only versions that are multiples of evaluation_steps are evaluated.
protocol: elasticdl
train: {optimizer: sgd}
checkpoint: {every: 5, keep: 0}
evaluator: {evaluation_steps: 15}
expect: {evaluated: [15, 30]}
