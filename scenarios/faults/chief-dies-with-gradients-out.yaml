description: The chief dies while gradients wait at the ps. None of them is taken for one of the new chief's.
train: {steps: 20}
launches:
  - faults: [{kill: chief, at: train.push, nth: 2}]
matrix:
  train.mode: [sync, async]
  launches.0.faults.0.nth: [1, 2, 3, 12]
expect: {end_step: 20}
