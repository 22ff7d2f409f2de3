description: Whatever a prune decision chooses, a kept delta's parents stay, and they go once it does.
checkpoint: {every: 2, full_every: 3, keep: 1}
train: {steps: 16}
cluster: {evaluator: false}
matrix:
  protocol.base: [atomic, in-place]
  prune:
    own_run: {protocol.prune: own_run}
    lowest: {protocol.prune: lowest}
    first_remembered: {protocol.prune: first_remembered}
expect: {checkpoints: [14, 16]}
