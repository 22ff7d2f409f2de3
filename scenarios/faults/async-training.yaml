description: In async mode a save cuts at one update, and each sample is still applied once across crashes.
cluster: {ps: 3, workers: 4}
train: {mode: async, steps: 80}
launches:
  - faults: [{kill: worker/2, at: train.push, nth: 5}, {kill: all, after_step: 25}]
  - cluster: {ps: 2, workers: 3}
    faults: [{kill: ps/1, after_step: 47}]
matrix:
  train.max_staleness: [null, 0, 2]
  checkpoint.async: [false, true]
expect: {end_step: 80}
