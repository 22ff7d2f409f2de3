description: A ps whose oldest version was deleted by a peer never deletes again, and the peer then deletes alone.
protocol: elasticdl
cluster: {ps: 2, evaluator: false}
train: {steps: 60, optimizer: sgd}
checkpoint: {every: 5, keep: 3}
# --trace shows that after the first deletions only one ps reaches prune.checkpoint.
expect: {checkpoints: [50, 55, 60]}
