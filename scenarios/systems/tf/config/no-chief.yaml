description: Without a chief, tf.distribute makes worker 0 the chief, while Estimator refuses.
protocol: tf-v2
tf_config:
  cluster: {worker: ["host0:2222", "host1:2222"], ps: ["host2:2222"]}
  task: {type: worker, index: 0}
expect:
  end_step: 40
  warnings_include: ["RunConfig refuses it, as the cluster has no 'chief'"]
