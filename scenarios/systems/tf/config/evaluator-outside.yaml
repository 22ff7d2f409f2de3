description: An evaluator outside the cluster needs no filters, but tf.distribute up to 2.0 refuses it.
protocol: tf-v2
device_filters: false
tf_config: >
  {"cluster": {"chief": ["host0:2222"], "worker": ["host1:2222"], "ps": ["host2:2222"]},
   "task": {"type": "evaluator", "index": 0}}
expect:
  end_step: 40
  warnings_include: ["RunConfig accepts it; tf.distribute up to 2.0 refuses it"]
