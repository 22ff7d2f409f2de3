description: The power fails just after a save is acknowledged, and that checkpoint is there afterwards.
launches:
  - faults: [{power_loss: posix, at: save.done}]
  - start: resume
expect: {resumed_from: 10, end_step: 40}
