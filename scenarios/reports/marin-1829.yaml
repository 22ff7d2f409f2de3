description: A restarted ps serves its first weights before any restore, and workers take any version that differs from theirs.
report: https://github.com/marin-community/marin/pull/1829
protocol: {base: in-place, workers_survive_rollback: true}
launches:
  - faults: [{kill: ps/0, after_step: 25}]
matrix:
  variant:
    bug: {protocol.on_death: ignore, protocol.pull: different}
    fix: {protocol.on_death: rollback, protocol.pull: always}
cells:
  - when: {variant: bug}
    expect: {violations: [versions, equivalent]}
  - when: {variant: fix}
    expect: {end_step: 40}
