description: TensorFlow tries only the checkpoint that its state file names.
cluster: {ps: 2, workers: 1, evaluator: false}
ends_with: chief
matrix:
  system:
    preset: {protocol: tf-v2}
    real:
      job: {ps: &task "$TF_PYTHON ../tf_cluster.py {dir}", worker: *task}
launches:
  - faults: [{kill: all, after_save: 2}]
  - before: [{damage: remove, save: 2, file: "*.data-00001-*"}]
expect: {outcome: failed, violations_include: [recovers], error_includes: data-00001-of-00002}
