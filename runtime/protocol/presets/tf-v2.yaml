description: TensorFlow's V2 format, sharded. Each ps writes a part, and the last one merges them.
defaults:
  evaluator: {on_error: fail}
layout:
  kind: prefix
  checkpoint: "model.ckpt-{step}"
  shard: &data "{checkpoint}.data-{shard:05}-of-{shards:05}"
  marker: &index "{checkpoint}.index"
  manifest: *index
  pointer: checkpoint
  ignore_pointer_if: [unreadable, malformed]
  valid: marker
trigger: {by: chief, at_end: true}
save:
  - {name: create, actor: ps, op: mkdir, path: &temp "{checkpoint}_temp_{unique}"}
  - name: write-part
    actor: ps
    op: write
    path: &part "{checkpoint}_temp_{unique}/part-{shard:05}-of-{shards:05}.data-00000-of-00001"
    via: "{checkpoint}_temp_{unique}/part-{shard:05}-of-{shards:05}.data-00000-of-00001.tempstate{unique}"
  - name: write-part-index
    actor: ps
    op: write
    content: note
    path: &part-index "{checkpoint}_temp_{unique}/part-{shard:05}-of-{shards:05}.index"
    via: "{checkpoint}_temp_{unique}/part-{shard:05}-of-{shards:05}.index.tempstate{unique}"
  - {name: merge, actor: last_ps, op: barrier}
  - {name: read-part-indexes, actor: last_ps, op: read, content: note, each_ps: true, path: *part-index}
  - {name: rename-data, actor: last_ps, op: rename, each_ps: true, path: *part, to: *data}
  - {name: write-index, actor: last_ps, op: write, content: manifest, path: *index}
  - {name: remove-temp, actor: last_ps, op: remove, path: *temp, optional: true}
  - {name: written, actor: chief, op: barrier}
  - {name: write-state, actor: chief, op: write, content: pointer, path: checkpoint, via: "checkpoint.tmp{unique}"}
  - {name: prune, actor: chief, op: prune}
  - {name: write-meta, actor: chief, op: write, content: note, path: "{checkpoint}.meta"}
restore:
  - {name: read-data, actor: ps, op: read, verify: manifest, path: *data}
select: pointer
rebase: standard
prune: first_remembered
admit: not_older
ready: always
on_death: rollback
updates: arrival
