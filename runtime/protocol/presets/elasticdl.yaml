description: ElasticDL's Python ps. Each ps saves alone, and a count of files makes a version valid.
defaults:
  train: {sparse_reduction: sum}
layout:
  checkpoint: "version-{step}"
  shard: &file "{checkpoint}/variables-{shard}-of-{shards}.ckpt"
  valid: count
  names: name_hash
trigger: {by: ps}
save:
  - {name: create, actor: ps, op: mkdir, path: "{checkpoint}"}
  - {name: write, actor: ps, op: write, path: *file}
  - {name: prune, actor: ps, op: prune}
restore:
  - {name: read, actor: ps, op: read, path: *file, same_step: true}
saves: [dense, tables, versions, step, schedule, data, generator]
select: highest
rebase: standard
prune: first_remembered_if_valid
admit: not_older
ready: always
on_death: rollback
updates: arrival
pull: newer
workers_survive_rollback: true
