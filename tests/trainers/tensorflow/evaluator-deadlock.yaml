description: Without device filters the chief waits for the evaluator, which waits for a checkpoint.
tf_config: {cluster: {chief: ["a:2222"], ps: ["b:2222", "c:2222"], evaluator: ["d:2222"]}}
# The cell with filters shows that this is time enough for a job that does not hang.
watchdog: 90s
matrix:
  system: {preset: {}, real: {}}
  filters: {with: {}, without: {}}
cells:
  - when: {filters: without}
    expect: {outcome: hang, violations_include: [progress]}
  - when: {system: preset}
    set: {protocol: tf-v2}
  - when: {system: preset, filters: without}
    set: {device_filters: false}
  - when: {system: real}
    set: {ends_with: chief}
  - when: {system: real, filters: with}
    set:
      job: {ps: &with "$TF_PYTHON ../tf_cluster.py {dir}", chief: *with, evaluator: *with}
  - when: {system: real, filters: without}
    set:
      job: {ps: &without "$TF_PYTHON ../tf_cluster.py {dir} --no-device-filters", chief: *without, evaluator: *without}
