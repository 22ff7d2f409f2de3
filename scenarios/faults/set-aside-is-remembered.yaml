description: A folder that holds only a checkpoint set aside as damaged is no reason to start over.
launches:
  - faults: [{kill: all, after_step: 25}]
  - before: [{damage: corrupt, checkpoint: 20, shard: 0}]
    faults: [{kill: all, after_step: 15}]
  - before: [{damage: remove, checkpoint: 10}]
expect: {outcome: failed, resumed_from: null}
