description: The fix for evaluator-deadlock.yaml. Device filters hide the evaluator from the chief.
protocol: tf-v2
device_filters: ["/job:ps", "/job:chief"]
tf_config: >
  {"cluster": {"chief": ["host0:2222"], "evaluator": ["host6:2222"],
               "ps": ["host1:2222", "host2:2222"], "worker": ["host3:2222", "host4:2222", "host5:2222"]}}
expect: {end_step: 40}
