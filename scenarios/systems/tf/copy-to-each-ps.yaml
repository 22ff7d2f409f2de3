description: One way round local-disks.yaml. The chief's file is copied to each ps, which moves it once for each.
protocol:
  base: tf-v1
  insert: [{before: restore.read-data, name: copy, actor: chief, op: copy, path: "{checkpoint}"}]
storage: local
cluster: {evaluator: false}
launches:
  - faults: [{kill: all, after_step: 25}]
  - {start: resume, train: {steps: 20}}
expect: {resumed_from: 20}
