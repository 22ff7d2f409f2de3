description: Folder names are compared as text, so step 5 is chosen ahead of step 25.
report: https://github.com/nvidia-cosmos/cosmos-rl/pull/232
protocol: {base: in-place}
checkpoint: {every: 5, keep: 0}
cluster: {evaluator: false}
launches:
  - faults: [{kill: all, after_step: 27}]
  - {}
matrix:
  variant:
    bug: {protocol.select: last_name}
    fix: {protocol.select: highest}
cells:
  - when: {variant: bug}
    expect: {resumed_from: 5, violations: [newest]}
  - when: {variant: fix}
    expect: {resumed_from: 25}
