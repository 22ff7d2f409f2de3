description: TensorFlow 0.10, sharded. Each ps writes and reads a file, and the chief looks for one.
base: tf-v1
layout:
  shard: &file "{checkpoint}-{shard:05}-of-{shards:05}"
  marker: *file
skip: [save.fetch]
change:
  save.write-data: {actor: ps, path: *file, via: "{checkpoint}-{shard:05}-of-{shards:05}.tempstate{unique}"}
  restore.read-data: {path: *file}
