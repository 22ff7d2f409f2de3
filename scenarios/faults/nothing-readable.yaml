description: No file of the newest checkpoint can be read, not even to tell when it was saved.
launches:
  - faults: [{kill: all, after_step: 25}]
  - before: [{damage: truncate, checkpoint: 20, file: "{checkpoint}/{any}", offset: 0}]
expect: {resumed_from: 10, warnings_include: [no readable manifest or shard]}
