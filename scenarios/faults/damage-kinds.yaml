description: Whatever is done to a shard or the manifest of the newest checkpoint, the resume falls back and warns.
launches:
  - faults: [{kill: all, after_step: 25}]
  - before: [{damage: remove, checkpoint: 20}]
matrix:
  launches.1.before.0.damage: [remove, truncate, corrupt, stale]
  file:
    shard: {launches.1.before.0.shard: 1}
    manifest: {launches.1.before.0.file: "{checkpoint}/manifest.json"}
expect: {resumed_from: 10, checkpoints: [20, 30, 40], warnings_include: [falling back to step-10]}
