description: The delta at 6 fails and the job goes on. The next one takes its place in the chain, and has its rows too.
protocol: {base: atomic, retries: 0, on_save_error: ignore}
checkpoint: {every: 2, full_every: 4, keep: 0}
train: {steps: 10}
model: {tables: {user: {rows: 512, dim: 2}}}
launches:
  - faults:
      - {io_error: ps/1, ops: write, after_step: 5}
      - {kill: all, after_step: 9}
  - cluster: {ps: 3}
# Ignoring the error is what breaks `durable`. The resume itself is exact.
expect: {resumed_from: 8, checkpoints: [2, 4, 8, 10], violations: [durable]}
