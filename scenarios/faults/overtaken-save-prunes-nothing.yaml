description: A save that a later one has overtaken and pruned does not then prune that later one.
protocol: {trigger: {overlap: allow}}
cluster: {evaluator: false}
train: {steps: 20, step_time: 1s}
checkpoint: {async: true, keep: 1}
launches:
  - faults: [{slow_io: chief, ops: sync, delay: 30s, times: 1, at: save.sync-parent}]
expect: {checkpoints: [20]}
