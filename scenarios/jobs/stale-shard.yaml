description: One shard of a real program's newest checkpoint is a copy from the save before.
job: python3 train.py {dir}
launches:
  - faults: [{kill: all, after_save: 2}]
  - before: [{damage: stale, save: 2, file: shard-1.json}]
expect: {resumed_from_save: 1}
matrix:
  variant:
    fix:
    bug: {job: "python3 train.py {dir} --bug mixes-shards"}
cells:
  - when: {variant: bug}
    expect: {resumed_from_save: 2, violations: [equivalent]}
