description: The loop that most training scripts start with. The chief fills a folder in place.
layout:
  checkpoint: "checkpoint-{step}"
  shard: &model "{checkpoint}/model"
trigger: {by: chief, at_end: true}
save:
  - {name: fetch, actor: chief, op: gather}
  - {name: create, actor: chief, op: mkdir, path: "{checkpoint}"}
  - {name: write-model, actor: chief, op: write, state: &tensors [dense, tables, optimizer, versions], path: *model}
  - {name: write-trainer, actor: chief, op: write, state: &counters [step, schedule, data, generator], path: &trainer "{checkpoint}/trainer"}
  - {name: prune, actor: chief, op: prune}
  - {name: clear-marks, actor: chief, op: clear_marks}
restore:
  - {name: read-model, actor: chief, op: read, state: *tensors, path: *model}
  - {name: read-trainer, actor: chief, op: read, state: *counters, path: *trainer}
  - {name: send, actor: chief, op: scatter}
select: highest
rebase: standard
prune: lowest
admit: within_bound
ready: always
on_death: rollback
updates: numbered
