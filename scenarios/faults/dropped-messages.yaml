description: A gradient is lost, and later a ps is cut off for ten seconds. All is sent again.
launches:
  - faults:
      - {drop_messages: worker/1, types: push, after_step: 5}
      - {drop_messages: ps/1, for: 10s, at: save.write-shard}
expect: {end_step: 40}
