description: Each optimizer's slots survive a crash and a change of shards.
launches:
  - faults: [{kill: all, after_step: 25}]
  - cluster: {ps: 3}
matrix:
  train.optimizer: [sgd, momentum, adagrad, adam]
expect: {resumed_from: 20}
