description: TensorFlow 0.10, unsharded. The chief writes one file, and each ps reads it.
defaults:
  evaluator: {on_error: fail}
layout:
  kind: prefix
  checkpoint: "model.ckpt-{step}"
  shard: "{checkpoint}"
  marker: "{checkpoint}"
  pointer: checkpoint
  ignore_pointer_if: [unreadable, malformed]
  valid: marker
trigger: {by: chief, at_end: true}
save:
  - {name: fetch, actor: chief, op: gather}
  - {name: write-data, actor: chief, op: write, path: "{checkpoint}", via: "{checkpoint}.tempstate{unique}"}
  - {name: written, actor: chief, op: barrier}
  - {name: write-state, actor: chief, op: write, content: pointer, path: checkpoint, via: "checkpoint.tmp{unique}"}
  - {name: prune, actor: chief, op: prune}
  - {name: write-meta, actor: chief, op: write, content: note, path: "{checkpoint}.meta"}
restore:
  - {name: read-data, actor: ps, op: read, files: visible, verify: contents, path: "{checkpoint}"}
select: pointer
rebase: standard
prune: first_remembered
admit: not_older
ready: always
on_death: rollback
updates: arrival
