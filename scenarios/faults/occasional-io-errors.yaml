description: Three saves each fail once. Each has its own retries, so the job goes on.
launches:
  - faults:
      - {io_error: ps/0, ops: write, after_step: 5}
      - {io_error: ps/0, ops: write, after_step: 15}
      - {io_error: ps/0, ops: write, after_step: 25}
expect: {checkpoints: [20, 30, 40]}
