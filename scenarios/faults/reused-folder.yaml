description: A new run starts in a folder that holds a finished one, and resumes from its own checkpoint.
launches:
  - checkpoint: {dir: old}
  - before: [{move: old, to: run}]
    start: fresh
    faults: [{kill: all, after_step: 15}]
  - start: resume
expect: {resumed_from: 10, end_step: 40}
