description: A dead worker's task runs again, so a ps that already had its gradient applies it twice.
protocol: {base: tf-v2}
cluster: {evaluator: false}
train: {mode: async}
launches:
  # The sixth push is the second half of a task: ps/0 has the gradient, and ps/1 does not.
  - faults: [{kill: worker/1, at: train.push, nth: 6}]
matrix:
  protocol.updates: [arrival, numbered]
expect: {}
cells:
  # From then on ps/0 is a step ahead, so no save holds one moment.
  - when: {protocol.updates: arrival}
    expect: {violations: [once, durable]}
