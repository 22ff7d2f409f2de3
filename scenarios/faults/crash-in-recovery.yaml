description: A ps dies, another dies during the rollback, and the next launch dies as it loads.
launches:
  - faults:
      - {kill: ps/0, after_step: 13}
      - {kill: ps/1, at: restore.read-shards}
      - {kill: all, after_step: 25}
  - faults: [{power_loss: posix, at: restore.rebase}]
  - start: resume
expect: {resumed_from: 20, end_step: 40}
