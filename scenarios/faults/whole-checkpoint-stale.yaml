description: Every file of the newest checkpoint is a copy from the one before, so only its name gives it away.
launches:
  - faults: [{kill: all, after_step: 35}]
  - before: [{damage: stale, checkpoint: 30, file: "{checkpoint}/{any}"}]
expect: {resumed_from: 20, warnings_include: [is that of step 20]}
