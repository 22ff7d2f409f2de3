description: Each saver on shared storage and on local disks.
cluster: {evaluator: false}
launches:
  - faults: [{kill: all, after_step: 25}]
  - start: resume
matrix:
  protocol: [tf-v1, tf-v1-sharded, tf-v2, tf-v2-unsharded]
  storage: [shared, local]
expect: {resumed_from: 20}
cells:
  - when: {protocol: tf-v1, storage: local}
    expect: {outcome: failed, resumed_from: null, violations: [recovers], error_includes: no file matches}
  # Each ps holds its shard, but the chief sees none, and so finds no checkpoint.
  - when: {protocol: tf-v1-sharded, storage: local}
    expect: {outcome: failed, resumed_from: null, violations: [recovers], error_includes: no checkpoint}
  # The first save fails, so there is nothing to kill after, and nothing to resume.
  - when: {protocol: tf-v2, storage: local}
    set: {launches.0.faults: []}
    expect: {outcome: failed, resumed_from: null, checkpoints: [], error_includes: no checkpoint}
