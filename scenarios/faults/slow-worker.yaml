description: In async training one worker is far slower than the other, and its stale gradients are refused.
train: {mode: async, max_staleness: 4}
launches:
  - faults: [{slow: worker/1, factor: 20, after_step: 5}]
expect: {end_step: 40}
