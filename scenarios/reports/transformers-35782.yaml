description: A kill between two files of a save leaves a folder that the resume takes unchecked.
report: https://github.com/huggingface/transformers/issues/35782
protocol: {base: in-place}
launches:
  - faults: [{kill: all, at: save.write-trainer, nth: 2}]
  - {}
matrix:
  variant:
    bug: {protocol.select: highest}
    fix: {protocol.select: highest_loadable}
cells:
  - when: {variant: bug}
    expect: {outcome: failed, violations: [recovers]}
  - when: {variant: fix}
    expect: {resumed_from: 10}
