description: A job that is started again with another TF_CONFIG finds its shards only on shared storage.
protocol: tf-v2
tf_config:
  cluster: {chief: ["a:2222"], worker: ["a:2223"], ps: ["a:2224", "a:2225"]}
launches:
  - faults: [{kill: all, after_step: 25}]
  - start: resume
    tf_config:
      cluster: {chief: ["a:2222"], worker: ["a:2223"], ps: ["a:2224", "b:2222", "c:2222"]}
matrix:
  storage: [shared, local]
expect: {resumed_from: 20, end_step: 40}
cells:
  - when: {storage: local}
    expect: {outcome: failed, resumed_from: null, end_step: 0, violations: [recovers]}
