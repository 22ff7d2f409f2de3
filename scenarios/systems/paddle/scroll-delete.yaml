description: Every trainer deletes all but the highest serials, whole or not, so with one kept none may be whole.
protocol: {base: paddle}
cluster: {evaluator: false}
checkpoint: {keep: 1}
matrix:
  deleter:
    every-trainer:
    chief: {"protocol.change[save.scroll-delete].actor": chief}
expect: {checkpoints: [40]}
cells:
  - when: {deleter: every-trainer}
    expect: {violations: [durable]}
