description: Writes under a temporary name, syncs, renames, and verifies on resume.
layout:
  checkpoint: "step-{step}"
  shard: "{checkpoint}/shard-{shard}-of-{shards}.safetensors"
  manifest: "{checkpoint}/manifest.json"
trigger: {by: chief, at_end: true, on_signal: true}
save:
  - {name: create, actor: ps, op: mkdir, path: "tmp-{unique}"}
  - {name: write-shard, actor: ps, op: write, path: &shard "tmp-{unique}/shard-{shard}-of-{shards}.safetensors"}
  - {name: sync-shard, actor: ps, op: sync, path: *shard}
  - {name: collect, actor: chief, op: barrier}
  - {name: write-manifest, actor: chief, op: write, content: manifest, path: &manifest "tmp-{unique}/manifest.json"}
  - {name: sync-manifest, actor: chief, op: sync, path: *manifest}
  - {name: sync-folder, actor: chief, op: sync, path: "tmp-{unique}"}
  # The checkpoint folder itself may be new, and a name lasts only once its parent is synced.
  - {name: sync-root, actor: chief, op: sync, path: ".", parents: true}
  - {name: publish, actor: chief, op: rename, path: "tmp-{unique}", to: "{checkpoint}", if_exists: set_aside}
  - {name: sync-parent, actor: chief, op: sync, path: "."}
  # The save is safe by now. Retrying it because tidying failed would put it at risk again.
  - {name: prune, actor: chief, op: prune, to: "tmp-{unique}-{checkpoint}", optional: true}
  - {name: tidy, actor: chief, op: remove, path: "tmp-{any}", optional: true}
  # Until here the save can fail, and the next delta must then hold its rows too.
  - {name: clear-marks, actor: chief, op: clear_marks}
restore:
  - {name: read-shards, actor: ps, op: read, path: "{checkpoint}/shard-{shard}-of-{shards}.safetensors", verify: manifest}
  - {name: collect, actor: chief, op: barrier}
  - {name: set-aside, actor: chief, op: set_aside, to: "damaged-{checkpoint}-{unique}"}
  # Its writer may have died between publishing the checkpoint and syncing its name.
  - {name: sync-parent, actor: chief, op: sync, path: ".", optional: true}
select: last_committed
rebase: standard
prune: own_run
admit: within_bound
ready: always
on_death: rollback
updates: numbered
needs_shared_storage: true
lock: true
retries: 2
revalidate: true
