description: The fix for forgets-slots.yaml. With the optimizer saved, the resumed job ends bit-identical.
protocol: {base: elasticdl, saves: all}
cluster: {ps: 1, workers: 1, evaluator: false}
launches:
  - faults: [{kill: all, after_step: 25}]
  - start: resume
expect: {resumed_from: 20}
