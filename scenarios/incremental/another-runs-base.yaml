description: A new run replaces step-5 and dies. The resume takes the highest step, and applies the old run's deltas to the new base.
checkpoint: {every: 5, full_every: 4}
launches:
  - faults: [{kill: all, after_step: 17}]
  - {start: fresh, train: {seed: 2}, faults: [{kill: all, after_step: 7}]}
  - train: {seed: 2}
matrix:
  variant:
    bug: {protocol: {base: atomic, select: highest_loadable, change: {restore.read-shards: {verify: none}}}}
    fix: {protocol: {base: atomic, select: highest_loadable}}
expect: {resumed_from: 5}
cells:
  - when: {variant: bug}
    expect: {resumed_from: 15, violations: [complete, cut, newest, roundtrip, evaluation, durable, equivalent]}
