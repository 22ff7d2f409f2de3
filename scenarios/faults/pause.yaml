description: A ps stands still for a minute just before it writes its shard.
launches:
  - faults:
      - {pause: ps/1, for: 1m, at: save.write-shard, nth: 2}
      - {kill: all, after_step: 25}
  - start: resume
expect: {resumed_from: 20, end_step: 40}
