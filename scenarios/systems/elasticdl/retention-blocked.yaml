description: A version that stays incomplete is never valid, and blocks all later deletion.
protocol:
  base: elasticdl
  # Stands for anything that leaves the count wrong, such as one stray file in each version.
  insert: [{before: save.prune, name: stray, actor: first_ps, op: write, content: note, path: "version-5/variables.tmp", optional: true}]
cluster: {ps: 1, evaluator: false}
train: {optimizer: sgd, steps: 30}
checkpoint: {every: 5, keep: 2}
matrix:
  protocol.prune: [first_remembered_if_valid, first_remembered]
expect: {checkpoints: [25, 30]}
cells:
  - when: {protocol.prune: first_remembered_if_valid}
    expect: {checkpoints: [5, 10, 15, 20, 25, 30]}
