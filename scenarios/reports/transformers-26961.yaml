# The reporter suspected file times. The thread does not confirm it.
description: Rotation goes by file time, so after the clock steps back it deletes the checkpoint just written.
report: https://github.com/huggingface/transformers/issues/26961
protocol: {base: in-place}
checkpoint: {keep: 2}
cluster: {evaluator: false}
launches:
  - faults: [{clock_skew: chief, behind: 1h, after_step: 25}]
matrix:
  variant:
    bug: {protocol.prune: first_modified}
    fix: {protocol.prune: lowest}
cells:
  - when: {variant: bug}
    expect: {checkpoints: [10, 20], violations: [durable]}
  - when: {variant: fix}
    expect: {checkpoints: [30, 40]}
