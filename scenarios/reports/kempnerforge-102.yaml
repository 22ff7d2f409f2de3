description: The link to the latest checkpoint moves when a background save is queued, not when it is written.
report: https://github.com/KempnerInstitute/KempnerForge/issues/102
protocol:
  base: in-place
  layout: {pointer: latest}
  select: pointer
  insert: [{before: save.prune, name: link, op: write, content: pointer, path: latest, via: latest.new}]
checkpoint: {async: true}
cluster: {evaluator: false}
launches:
  - faults: [{kill: all, at: save.write-trainer, nth: 2}]
  - {}
matrix:
  variant:
    bug: {"protocol.move[save.link]": {before: save.write-model}}
    fix:
cells:
  - when: {variant: bug}
    expect: {outcome: failed, violations: [recovers]}
  - when: {variant: fix}
    expect: {resumed_from: 10}
