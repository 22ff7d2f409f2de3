description: A resume inserts a delta's new rows, but keeps the base's copy of each row that it already has.
checkpoint: {every: 5, full_every: 4}
launches:
  - faults: [{kill: all, after_step: 17}]
  - {}
matrix:
  variant:
    bug: {protocol: {base: atomic, change: {restore.read-shards: {if_exists: skip}}}}
    fix: {protocol: atomic}
expect: {resumed_from: 15}
cells:
  - when: {variant: bug}
    expect: {violations: [roundtrip, equivalent]}
