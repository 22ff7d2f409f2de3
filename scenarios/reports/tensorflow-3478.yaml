description: Each worker's place is saved by its position, so a checkpoint of three workers does not restore on four.
report: https://github.com/tensorflow/tensorflow/issues/3478
protocol: {base: in-place}
cluster: {workers: 3}
launches:
  - faults: [{kill: all, after_step: 25}]
  - cluster: {workers: 4}
matrix:
  variant:
    bug:
      protocol.insert:
        - {before: save.write-trainer, name: folder-made, actor: workers, op: barrier}
        - {after: restore.read-trainer, name: send-places, actor: workers, op: scatter}
      protocol.change:
        save.write-trainer: {actor: workers, path: &own "{checkpoint}/worker-{shard}"}
        restore.read-trainer: {actor: workers, files: own, path: *own}
    fix:
cells:
  - when: {variant: bug}
    expect: {outcome: failed, violations: [recovers]}
  - when: {variant: fix}
    expect: {resumed_from: 20}
