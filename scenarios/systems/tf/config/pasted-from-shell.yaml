description: TF_CONFIG is pasted from a launch script, with its shell quotes and without a task.
protocol: tf-v2
tf_config: |
  export TF_CONFIG='{
    "cluster": {"chief": ["host0:2222"], "worker": ["host1:2222"], "ps": ["host2:2222"]}
  }'
launches:
  - faults: [{kill: all, at: save.begin, by: chief, nth: 3}]
expect: {outcome: killed}
