description: A warm start from a delta in mid-chain, on another number of ps and with a new parameter.
checkpoint: {every: 2, full_every: 4, keep: 0}
train: {steps: 8}
launches:
  - {}
  - start: warm
    from: [{dir: run, checkpoint: 6}]
    carry: [optimizer]
    checkpoint: {dir: tuned}
    cluster: {ps: 3}
    model: {tensors: {late/bias: [2]}}
matrix:
  protocol: [atomic, in-place]
expect: {start_step: 0, end_step: 8}
