description: A sharded saver works on local disks when all of TF_CONFIG's addresses are on one host.
protocol: tf-v2
storage: local
tf_config:
  cluster:
    chief: ["localhost:2222"]
    worker: ["localhost:2223"]
    ps: ["localhost:2224", "localhost:2225"]
launches:
  - faults: [{kill: all, after_step: 25}]
  - start: resume
expect: {resumed_from: 20, end_step: 40}
