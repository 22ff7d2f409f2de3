description: One write fails, and the save is made again.
launches:
  - faults: [{io_error: ps/1, ops: write, after_step: 15}]
expect: {checkpoints: [20, 30, 40], warnings_include: Input/output error}
