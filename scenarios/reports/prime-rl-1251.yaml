description: Each component prunes its own files, and when one is a save ahead they have no step in common.
report: https://github.com/PrimeIntellect-ai/prime-rl/issues/1251
protocol:
  base: in-place
  layout: {shard: &part "{checkpoint}/part-{shard}"}
  select: highest_loadable
  save:
    - {name: create, actor: ps, op: mkdir, path: "{checkpoint}"}
    - {name: write, actor: ps, op: write, path: *part}
    - {name: prune, actor: ps, op: prune}
    - {name: meet, actor: ps, op: barrier}
  restore:
    - {name: read, actor: ps, op: read, files: own, path: *part}
# A disk for each component, so that it prunes only its own files.
storage: local
hosts: {chief: a, ps/0: a, ps/1: b}
checkpoint: {keep: 1}
cluster: {evaluator: false}
launches:
  - faults:
      - {pause: ps/1, at: save.create, nth: 2, for: 5s}
      - {kill: all, at: save.meet, by: ps/0, nth: 2}
  - {}
matrix:
  variant:
    bug:
    fix: {"protocol.move[save.prune]": {after: save.meet}}
cells:
  - when: {variant: bug}
    expect: {outcome: failed, violations: [durable]}
  - when: {variant: fix}
    expect: {resumed_from: 10}
