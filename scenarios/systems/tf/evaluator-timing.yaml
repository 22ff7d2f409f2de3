description: With Estimator's delay and throttle the evaluator skips checkpoints, and exits after the one of max_steps.
protocol: tf-v2
train: {step_time: 1s}
checkpoint: {every: 10}
evaluator: {stop: max_steps}
matrix:
  timing:
    estimator: {evaluator.start_delay: 120s, evaluator.throttle: 600s}
    eager: {evaluator.start_delay: 0, evaluator.throttle: 1s}
expect: {evaluated: [10, 20, 30, 40]}
cells:
  - when: {timing: estimator}
    expect: {evaluated: [40]}
