description: With no manifest to name the run, a role prunes only its own saves, and an unfinished leftover takes no place.
protocol: {base: in-place, prune: own_run}
cluster: {evaluator: false}
checkpoint: {keep: 1}
launches:
  - faults: [{kill: all, at: save.write-trainer, nth: 3}]
  - {start: fresh, train: {steps: 15}, checkpoint: {every: 5}}
expect: {checkpoints: [15, 20, 30]}
