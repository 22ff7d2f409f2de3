description: The job dies while a background save is being written, and resumes from the save before.
checkpoint: {async: true}
launches:
  - faults: [{kill: all, at: save.publish, nth: 2}]
  - {}
expect: {resumed_from: 10, checkpoints: [20, 30, 40]}
