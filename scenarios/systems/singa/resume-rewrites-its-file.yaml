description: A resume at a due step rewrites in place the file that it loaded, and a second crash then loses it.
protocol: {base: singa}
cluster: {workers: 1, evaluator: false}
train: {optimizer: sgd}
launches:
  - faults: [{kill: all, after_step: 25}]
  - faults: [{kill: all, at: save.write, after_bytes: 100}]
  - {}
matrix:
  write:
    in-place:
    renamed: {"protocol.change[save.write].via": "draft-{shard}"}
expect: {resumed_from: 20}
cells:
  - when: {write: in-place}
    expect: {outcome: failed, resumed_from: null, violations: [durable, recovers]}
