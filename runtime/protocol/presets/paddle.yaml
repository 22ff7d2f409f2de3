description: PaddlePaddle Fluid 0.15. The marker is written before the ps save their table parts.
layout:
  checkpoint: "checkpoint_{serial}"
  shard: &part "{checkpoint}/__lookup_table__/{param}_{shard}"
  marker: &marker "{checkpoint}/__model__/_SUCCESS"
  valid: marker
trigger: {by: chief}
save:
  - {name: create-trainer, actor: workers, op: mkdir, path: "{checkpoint}/trainer_{shard}"}
  - {name: write-epoch, actor: workers, op: write, state: [data], path: &epoch "{checkpoint}/trainer_{shard}/epoch_id"}
  - {name: write-step, actor: workers, op: write, state: [step, schedule, generator], path: &step "{checkpoint}/trainer_{shard}/step_id"}
  - {name: mark-trainer, actor: workers, op: write, content: note, path: "{checkpoint}/trainer_{shard}/_SUCCESS"}
  - {name: fetch, actor: chief, op: gather, state: &dense [dense, optimizer, versions]}
  - {name: create-model, actor: chief, op: mkdir, path: "{checkpoint}/__model__"}
  - {name: write-model, actor: chief, op: write, state: *dense, path: &variable "{checkpoint}/__model__/{param}"}
  - {name: write-marker, actor: chief, op: write, content: marker, path: *marker}
  - {name: create-table, actor: chief, op: mkdir, path: "{checkpoint}/__lookup_table__"}
  - {name: notify, actor: ps, op: barrier}
  - {name: write-table, actor: ps, op: write, state: &tables [tables, optimizer, versions], path: *part}
  - {name: await-ps, actor: chief, op: barrier}
  - {name: scroll-delete, actor: workers, op: prune}
restore:
  - {name: read-epoch, actor: workers, op: read, files: own, state: [data], path: *epoch}
  - {name: read-step, actor: workers, op: read, files: own, state: [step, schedule, generator], path: *step}
  - {name: read-model, actor: chief, op: read, state: *dense, path: *variable}
  - {name: send-arguments, actor: workers, op: scatter}
  - {name: send-model, actor: chief, op: scatter}
  - {name: read-table, actor: ps, op: read, files: own, state: *tables, path: *part}
select: highest
rebase: standard
prune: lowest
admit: all
ready: always
on_death: abort
updates: arrival
