description: With absolute paths in the state file, a job whose folder has moved finds no checkpoint and starts over.
protocol: {base: tf-v2}
launches:
  - faults: [{kill: all, after_step: 25}]
  - {before: [{move: run, to: moved}], checkpoint: {dir: moved}}
matrix:
  protocol.layout.absolute_paths: [true, false]
expect: {resumed_from: 20}
cells:
  - when: {protocol.layout.absolute_paths: true}
    expect: {resumed_from: null, start_step: 0, violations: [newest]}
