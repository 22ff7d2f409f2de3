description: Without max_steps the evaluator waits for another checkpoint for ever.
protocol: tf-v2
matrix:
  evaluator.stop: [never, max_steps]
expect: {end_step: 40}
cells:
  - when: {evaluator.stop: never}
    expect: {outcome: hang, violations: [progress]}
