description: The job dies 1,000 bytes into a shard, and resumes from the checkpoint before.
launches:
  - faults: [{kill: all, after_step: 15, after_bytes: 1000}]
  - start: resume
expect: {resumed_from: 10, end_step: 40}
