description: The checkpoint folder is moved between two launches.
launches:
  - faults: [{kill: all, after_step: 25}]
  - before: [{move: run, to: archive/run}]
    checkpoint: {dir: archive/run}
expect: {resumed_from: 20, end_step: 40}
