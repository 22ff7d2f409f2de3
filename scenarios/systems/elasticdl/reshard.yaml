description: Every ps reads all shards and keeps what hashes to it, so any number of ps can restore.
protocol: elasticdl
cluster: {evaluator: false}
train: {optimizer: sgd}
launches:
  - faults: [{kill: all, after_step: 25}]
  - start: resume
matrix:
  launches.1.cluster.ps: [1, 3, 7]
expect: {resumed_from: 20, start_versions: 20}
