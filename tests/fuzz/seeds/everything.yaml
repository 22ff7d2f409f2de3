tf_config: '{"cluster": {"chief": ["a:1"], "ps": ["a:2", "b:2"], "worker": ["b:3"]}, "task": {"type": "chief", "index": 0}}'
train: &train {steps: 1_0, mode: async, step_time: 5ms}
protocol: {base: atomic, skip: [save.sync-shard], change: {save.prune: {optional: false}}, select: highest}
matrix: {seed: [1, 2], train.optimizer: [sgd, adam]}
launches:
  - faults: [{kill: ps/1, at: save.write-shard, nth: 2}]
  - train: {<<: *train, steps: 20}
    start: warm
    from: [{dir: run, checkpoint: 10}]
    before: [{damage: corrupt, checkpoint: 10, file: "{checkpoint}/manifest.json", offset: 1KiB}]
expect: {violations_include: [recovers], start_versions: 0, checkpoints: [10]}
