description: Nobody writes the tracker file that discovery reads, so a restart begins at step 0.
report: https://github.com/rllm-org/rllm/issues/897
protocol:
  base: in-place
  layout: {pointer: tracker}
  select: pointer
cluster: {evaluator: false}
launches:
  - faults: [{kill: all, after_step: 25}]
  - {}
matrix:
  variant:
    bug:
    fix:
      protocol.insert: [{before: save.prune, name: track, op: write, content: pointer, path: tracker}]
cells:
  - when: {variant: bug}
    expect: {start_step: 0, violations: [newest]}
  - when: {variant: fix}
    expect: {resumed_from: 20}
