description: Pruning that comes before the save is written still spares another run's checkpoints.
protocol: {move: {save.prune: {before: save.create}}}
checkpoint: {every: 4, keep: 2}
launches:
  - train: {steps: 12}
  - {start: fresh, train: {steps: 9}, checkpoint: {every: 3}}
expect: {checkpoints: [6, 8, 9, 12]}
