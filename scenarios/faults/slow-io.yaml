description: One ps writes so slowly that a background save is still under way when the job dies.
checkpoint: {async: true}
launches:
  - faults:
      - {slow_io: ps/1, ops: write, delay: 1m, after_step: 19}
      - {kill: all, after_step: 25}
  - start: resume
expect: {resumed_from: 10, end_step: 40}
