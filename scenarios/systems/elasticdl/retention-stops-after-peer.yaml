description: A ps whose oldest version was deleted by a peer never deletes again, and the peer then deletes alone.
protocol: {base: elasticdl}
cluster: {ps: 2, evaluator: false}
train: {steps: 60, optimizer: sgd}
checkpoint: {every: 5, keep: 3}
# With --trace, only one ps reaches prune.checkpoint after the first deletions. If the rule goes by
# what is on disk, and not by each ps's own list, no ps gets stuck.
matrix:
  protocol.prune: [first_remembered_if_valid, lowest]
expect: {checkpoints: [50, 55, 60]}
