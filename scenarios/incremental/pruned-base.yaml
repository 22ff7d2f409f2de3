description: Once a save is safe the one before it is deleted, which was right until saves became deltas.
checkpoint: {every: 5, full_every: 4, keep: 1}
launches:
  - faults: [{kill: all, after_step: 17}]
  - {}
matrix:
  variant:
    bug: &delete-previous
      protocol: {base: atomic, change: {save.prune: {op: remove, path: "{previous}", to: null}}}
    without-deltas: {<<: *delete-previous, checkpoint.full_every: 1}
    fix: {protocol: atomic}
expect: {resumed_from: 15}
cells:
  - when: {variant: bug}
    expect: {outcome: failed, resumed_from: null, violations: [durable]}
  - when: {variant: without-deltas}
    expect: {checkpoints: [15, 40]}
