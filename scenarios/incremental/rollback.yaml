description: A ps dies in mid-chain and a save is retried. The job rolls back through the chain, and later resumes from a new one.
checkpoint: {every: 2, full_every: 3, keep: 1}
train: {steps: 14}
model: {tables: {user: {rows: 512, dim: 2}}}
launches:
  - faults:
      - {io_error: chief, at: save.sync-parent, nth: 2}
      - {kill: ps/1, after_step: 7}
      - {kill: all, after_step: 13}
  - cluster: {ps: 3}
matrix:
  checkpoint.async: [false, true]
  train.mode: [sync, async]
expect: {end_step: 14}
