description: With one checkpoint kept, the old one is removed first, and a kill during the save leaves none.
report: https://github.com/verl-project/verl/pull/4873
protocol: {base: in-place, select: highest_loadable}
checkpoint: {keep: 1}
launches:
  - faults: [{kill: all, at: save.write-model, nth: 2}]
  - {}
matrix:
  variant:
    bug: {"protocol.move[save.prune]": {before: save.create}}
    fix:
cells:
  - when: {variant: bug}
    expect: {outcome: failed, violations: [durable]}
  - when: {variant: fix}
    expect: {resumed_from: 10}
