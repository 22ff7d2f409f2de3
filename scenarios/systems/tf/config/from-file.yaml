description: One task's TF_CONFIG, read from a file, stands for the whole cluster.
protocol: tf-v2
tf_config: tf_config.json
launches:
  - faults: [{kill: worker/1, after_step: 12}, {kill: all, after_step: 25}]
  - start: resume
expect: {resumed_from: 20, end_step: 40}
