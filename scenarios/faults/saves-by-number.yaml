description: Moments and damage can name a save by its number, as they must on a real job.
launches:
  - faults: [{kill: all, after_save: 2}, {disk_full: all, in_save: 9, optional: true}]
  - {}
expect: {resumed_from_save: 1, resumed_from: 10}
matrix:
  case:
    after:
    within: {launches.0.faults: [{kill: all, in_save: 2}]}
    missing: {launches.1.before: [{damage: remove, save: 2, file: "shard-1-*"}]}
    stale: {launches.1.before: [{damage: stale, save: 2, file: "shard-1-*"}]}
    gone: {launches.1.before: [{damage: remove, save: 2}]}
    saved_by_each_ps: {protocol: elasticdl, train.optimizer: sgd, cluster.evaluator: false}
    saved_at_the_start: {launches.0.protocol: {base: atomic, trigger: {at_start: always}}}
cells:
  - when: {case: [after, saved_by_each_ps]}
    expect: {resumed_from_save: 2, resumed_from: 20}
  - when: {case: saved_at_the_start}
    expect: {resumed_from_save: 2, resumed_from: 10}
