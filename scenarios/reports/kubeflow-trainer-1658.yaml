description: The job counts as done when the chief ends, and a slow evaluator is killed before the last checkpoint.
report: https://github.com/kubeflow/trainer/issues/1658
evaluator: {throttle: 10m}
matrix:
  variant:
    bug: {ends_with: chief}
    fix: {ends_with: all}
cells:
  - when: {variant: bug}
    expect: {violations: [evaluation]}
  - when: {variant: fix}
    expect: {end_step: 40}
