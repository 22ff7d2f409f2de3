description: The job dies with an old checkpoint half deleted, and what is left of it does not look like a checkpoint.
checkpoint: {keep: 1}
launches:
  - faults: [{kill: all, at: prune.file, nth: 2}]
expect: {outcome: killed, checkpoints: [20]}
