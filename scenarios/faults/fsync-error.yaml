description: An fsync fails. The shard is written anew, so a power loss after the save takes nothing.
launches:
  - faults:
      - {fsync_error: ps/1, after_step: 5}
      - {power_loss: posix, after_step: 12}
  - start: resume
expect: {resumed_from: 10, end_step: 40}
