description: With a disk for each host, a sharded saver cannot merge its parts. An unsharded one works.
cluster: {ps: 2, workers: 1, evaluator: false}
storage: local
ends_with: chief
matrix:
  system: {preset: {}, real: {}}
  saver:
    sharded: {}
    unsharded:
      launches: [{faults: [{kill: all, after_save: 2}]}, {}]
cells:
  - when: {saver: sharded}
    expect: {outcome: failed, error_includes: part-00000-of-00002}
  - when: {saver: unsharded}
    expect: {resumed_from_save: 2}
  - when: {system: preset, saver: sharded}
    set: {protocol: tf-v2}
  - when: {system: preset, saver: unsharded}
    set: {protocol: tf-v2-unsharded}
  - when: {system: real, saver: sharded}
    set:
      job: {ps: &sharded "$TF_PYTHON ../tf_cluster.py {dir}", worker: *sharded}
  - when: {system: real, saver: unsharded}
    set:
      job: {ps: &unsharded "$TF_PYTHON ../tf_cluster.py {dir} --saver unsharded", worker: *unsharded}
