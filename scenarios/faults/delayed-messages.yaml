description: A gradient is held up for a second in async training, and is too stale when it comes.
train: {mode: async, max_staleness: 4}
launches:
  - faults: [{delay_messages: worker/1, types: pushed, delay: 1s, times: 1, after_step: 5}]
expect: {end_step: 40}
