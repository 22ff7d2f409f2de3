description: A ps whose oldest version was deleted by a peer never deletes again, and the peer then deletes alone.
protocol: elasticdl
cluster: {ps: 2, evaluator: false}
train: {steps: 60, optimizer: sgd}
checkpoint: {every: 5, keep: 3}
launches:
  # Only one ps still deletes by now. When that one restarts, nobody deletes what came before.
  - faults: [{kill: ps/0, after_step: 32}]
expect: {}
