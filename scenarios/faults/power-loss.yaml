description: The power fails just after a save is acknowledged, and that checkpoint is there afterwards.
launches:
  - faults: [{power_loss: posix, at: save.done, nth: 2}]
  - start: resume
expect: {resumed_from: 20, end_step: 40}
