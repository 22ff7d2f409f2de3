description: Training goes on for several steps before a background save writes, and the save still holds its own step.
train: {step_time: 100ms}
checkpoint: {async: true}
launches:
  - faults:
      - {slow_io: ps/1, ops: create, delay: 300ms, after_step: 5}
      - {kill: all, at: save.done}
  - start: resume
expect: {resumed_from: 10, end_step: 40}
