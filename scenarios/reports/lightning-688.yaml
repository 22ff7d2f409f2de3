description: A kill in the middle of a write leaves a truncated file under the final name.
report: https://github.com/Lightning-AI/pytorch-lightning/issues/688
protocol:
  base: in-place
  layout: {checkpoint: "step-{step}.ckpt", shard: "{checkpoint}"}
  save:
    - {name: fetch, op: gather}
    - {name: write, op: write, path: "{checkpoint}"}
  restore:
    - {name: read, op: read, path: "{checkpoint}"}
    - {name: send, op: scatter}
launches:
  - faults: [{kill: all, at: save.write, nth: 2, after_bytes: 2000}]
  - {}
matrix:
  variant:
    bug:
    fix: {"protocol.change[save.write].via": "{checkpoint}.part"}
cells:
  - when: {variant: bug}
    expect: {outcome: failed, violations: [recovers]}
  - when: {variant: fix}
    expect: {resumed_from: 10}
