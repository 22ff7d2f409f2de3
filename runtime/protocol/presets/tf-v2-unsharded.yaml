description: TensorFlow's V2 format, unsharded. The chief alone writes and reads.
base: tf-v2
save:
  - {name: fetch, actor: chief, op: gather}
  - {name: write-data, actor: chief, op: write, path: &data "{checkpoint}.data-{shard:05}-of-{shards:05}", via: "{checkpoint}.data-00000-of-00001.tempstate{unique}"}
  - {name: write-index, actor: chief, op: write, content: manifest, path: "{checkpoint}.index", via: "{checkpoint}.index.tempstate{unique}"}
  - {name: write-state, actor: chief, op: write, content: pointer, path: checkpoint, via: "checkpoint.tmp{unique}"}
  - {name: prune, actor: chief, op: prune}
  - {name: write-meta, actor: chief, op: write, content: note, path: "{checkpoint}.meta"}
restore:
  - {name: read-data, actor: chief, op: read, verify: manifest, path: *data}
  - {name: send, actor: chief, op: scatter}
