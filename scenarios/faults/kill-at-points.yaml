description: One role, or the whole job, dies at each stage of saving, deleting, restoring and evaluating.
checkpoint: {every: 3, keep: 1}
train: {steps: 12}
launches:
  - faults: [{kill: all, after_step: 4}]
  - faults: [{kill: all, at: save.begin}]
  - {}
matrix:
  launches.1.faults.0.at:
    [restore.read-shards, restore.rebase, train.push, save.sync-shard, save.write-manifest,
     save.sync-parent, prune.file, evaluate.read]
  launches.1.faults.0.kill: [all, ps/0, chief, evaluator]
expect: {end_step: 12}
