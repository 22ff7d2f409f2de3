description: The other way round local-disks.yaml. The chief reads its file and sends each ps only its share.
protocol:
  base: tf-v1
  change: {restore.read-data: {actor: chief}}
  insert: [{after: restore.read-data, name: send, actor: chief, op: scatter}]
storage: local
cluster: {evaluator: false}
launches:
  - faults: [{kill: all, after_step: 25}]
  - {start: resume, train: {steps: 20}}
expect: {resumed_from: 20}
