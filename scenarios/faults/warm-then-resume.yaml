version: 1
description: With start auto and from, the same launch starts warm the first time and resumes after that.
launches:
  - {train: {steps: 20}, checkpoint: {dir: pretrain}}
  # This one dies before its first save, so the next starts warm too.
  - &tune {start: auto, from: [{dir: pretrain}], faults: [{kill: all, after_step: 5}]}
  - {<<: *tune, faults: [{kill: all, after_step: 25}]}
  - {<<: *tune, faults: []}
expect: {resumed_from: 20, start_step: 20}
