description: The evaluator stands still for a minute, and the checkpoint that it chose is pruned meanwhile.
launches:
  - faults: [{pause: evaluator, for: 1m, at: evaluate.read}]
expect: {end_step: 40, warnings_include: not evaluating step-10}
