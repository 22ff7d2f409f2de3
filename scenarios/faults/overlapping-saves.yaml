description: While one background save is held up, the next waits for it, is skipped, or overtakes it.
protocol: {base: in-place, prune: none}
cluster: {evaluator: false}
train: {step_time: 10ms}
checkpoint: {async: true}
launches:
  - faults:
      - {slow_io: chief, ops: mkdir, delay: 10s, times: 1, at: save.create}
      - {kill: all, at_time: 5s}
matrix:
  protocol.trigger.overlap: [wait, skip, allow]
expect: {outcome: killed}
cells:
  - when: {protocol.trigger.overlap: wait}
    expect: {end_step: 20, checkpoints: []}
  - when: {protocol.trigger.overlap: skip}
    expect: {end_step: 40, checkpoints: []}
  - when: {protocol.trigger.overlap: allow}
    expect: {end_step: 40, checkpoints: [20, 30, 40]}
