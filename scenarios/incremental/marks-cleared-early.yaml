description: The marks are cleared once the shards are written. The save then fails, and its retry finds no changed rows.
checkpoint: {every: 5, full_every: 4}
launches:
  - faults:
      - {io_error: chief, ops: write, after_step: 7}
      - {kill: all, after_step: 12}
  - {}
matrix:
  variant:
    bug: {protocol: {base: atomic, move: {save.clear-marks: {after: save.sync-shard}}}}
    fix: {protocol: atomic}
expect: {resumed_from: 10}
cells:
  - when: {variant: bug}
    expect: {violations: [complete, roundtrip, equivalent, durable, evaluation]}
