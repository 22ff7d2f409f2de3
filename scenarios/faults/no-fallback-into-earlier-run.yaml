description: With this run's only checkpoint damaged, an earlier run's in the same folder is no substitute.
launches:
  - {}
  - {start: fresh, faults: [{kill: all, after_step: 15}]}
  - before: [{damage: corrupt, checkpoint: 10, shard: 0}]
expect: {outcome: failed, resumed_from: null}
