description: The newest checkpoint of a real program lacks a shard.
job: python3 train.py {dir}
launches:
  - faults: [{kill: all, after_save: 2}]
  - before: [{damage: remove, save: 2, file: shard-1.json}]
matrix:
  variant:
    fix:
    bug: {job: "python3 train.py {dir} --bug no-fallback"}
    allowed: {job: "python3 train.py {dir} --bug no-fallback", launches.1.may_refuse: true}
cells:
  - when: {variant: fix}
    expect: {resumed_from_save: 1, warnings_include: [skipping step-0006]}
  - when: {variant: bug}
    expect: {outcome: failed, violations: [recovers], error_includes: FileNotFoundError}
