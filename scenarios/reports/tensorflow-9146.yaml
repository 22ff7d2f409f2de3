description: The state file holds absolute paths, so nothing is found once the folder has moved.
report: https://github.com/tensorflow/tensorflow/issues/9146
protocol: {base: tf-v2}
launches:
  - faults: [{kill: all, after_step: 25}]
  - before: [{move: run, to: moved}]
    checkpoint: {dir: moved}
    start: resume
matrix:
  variant:
    bug: {protocol.layout.absolute_paths: true}
    fix: {protocol.layout.absolute_paths: false}
cells:
  - when: {variant: bug}
    expect: {outcome: failed, violations: [recovers]}
  - when: {variant: fix}
    expect: {resumed_from: 20}
