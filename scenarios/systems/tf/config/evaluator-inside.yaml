description: An evaluator listed in the cluster hangs the job unless device filters hide it.
protocol: tf-v2
tf_config:
  cluster:
    chief: ["host0:2222"]
    worker: ["host1:2222"]
    ps: ["host2:2222", "host3:2222"]
    evaluator: ["host4:2222"]
matrix:
  filters:
    default: {device_filters: true}
    none: {device_filters: false}
    empty list: {device_filters: []}
    ps and chief: {device_filters: ["/job:ps", "/job:chief"]}
    evaluator too: {device_filters: ["/job:ps", "/job:chief", "/job:evaluator"]}
expect: {end_step: 40}
cells:
  - when: {filters: [none, empty list, evaluator too]}
    expect: {outcome: hang, end_step: 0, violations: [progress]}
