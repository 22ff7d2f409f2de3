description: A save fails after a later one has begun. That one stands in for it, so no step is saved twice.
protocol: {trigger: {overlap: allow}, skip: [save.tidy]}
cluster: {evaluator: false}
train: {steps: 20, step_time: 1s}
checkpoint: {async: true}
launches:
  - faults:
      - {slow_io: chief, ops: sync, delay: 30s, times: 1, at: save.sync-manifest}
      - {io_error: chief, ops: rename, at: save.publish, nth: 2}
expect: {checkpoints: [20], warnings_include: [Input/output error]}
