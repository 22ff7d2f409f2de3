description: A checkpoint whose shapes differ from the model's is refused, and is not taken for damaged.
launches:
  - faults: [{kill: all, after_step: 25}]
  - model: {tensors: {dense/bias: [9]}}
expect: {outcome: failed, checkpoints: [10, 20], error_includes: dense/bias}
