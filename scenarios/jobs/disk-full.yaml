description: The disk fills up in the last save. The job may stop, but not report success.
job: python3 train.py {dir}
launches:
  - faults: [{disk_full: all, in_save: 4}]
expect: {outcome: failed, error_includes: No space left}
matrix:
  variant:
    fix:
    bug: {job: "python3 train.py {dir} --bug ignores-save-errors"}
cells:
  - when: {variant: bug}
    expect: {outcome: completed, error_includes: null, violations: [durable]}
