description: Apache SINGA after the fix for SINGA-42. Workers write their parameters in place.
layout:
  kind: prefix
  checkpoint: "step{step}"
  shard: &file "{checkpoint}-worker{shard}.bin"
  rows: together
trigger: {by: chief, at_start: when_due, at_end: true, drain: true}
save:
  - {name: collect, actor: workers, op: gather}
  - {name: write, actor: workers, op: write, path: *file}
restore:
  - {name: read, actor: workers, op: read, path: *file}
  - {name: put, actor: workers, op: scatter}
saves: [dense, tables, versions, step, schedule, data, generator]
select: highest
rebase: standard
prune: none
admit: all
ready: when_updated
on_death: abort
updates: arrival
