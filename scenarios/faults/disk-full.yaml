description: The disk fills in the middle of a shard. The job fails, and the next launch recovers.
launches:
  - faults: [{disk_full: all, after_step: 15, after_bytes: 1000}]
  - start: resume
expect: {resumed_from: 10, end_step: 40, warnings_include: No space left}
