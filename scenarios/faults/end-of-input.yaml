description: The data runs out between two checkpoints. The job saves, evaluates and exits.
launches:
  - faults: [{end_of_input: all, after_step: 25}]
expect: {end_step: 25, checkpoints: [10, 20, 25]}
