description: A version is valid if it has as many files as their names say, whatever is in them.
protocol: {base: elasticdl}
cluster: {evaluator: false}
train: {optimizer: sgd}
launches:
  - faults: [{kill: all, after_step: 25}]
  - before: [{damage: remove, checkpoint: 20, shard: 1}]
matrix:
  rules:
    elasticdl:
    fixed: {protocol.select: highest_loadable, "protocol.change[restore.read].verify": contents}
  damage:
    remove:
    truncate: {launches.1.before.0.damage: truncate}
    stale: {launches.1.before.0.damage: stale}
    corrupt: {launches.1.before.0.damage: corrupt, launches.1.before.0.offset: 2300}
expect: {resumed_from: 10}
cells:
  - when: {rules: elasticdl, damage: [truncate, stale]}
    expect: {outcome: failed, resumed_from: null, violations: [recovers]}
  - when: {rules: elasticdl, damage: corrupt}
    expect: {resumed_from: 20, violations_include: [complete, roundtrip]}
