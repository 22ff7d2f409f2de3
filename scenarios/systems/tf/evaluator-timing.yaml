description: With Estimator's delay and throttle the evaluator skips checkpoints, and exits after the one of max_steps.
protocol: tf-v2
train: {step_time: 20s}
checkpoint: {every: 5, keep: 5}
evaluator: {start_delay: 150s, throttle: 600s, stop: max_steps}
seed: 2
expect: {evaluated: [5, 35, 40]}
