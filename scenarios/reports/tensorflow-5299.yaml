description: A relaunched ps cannot restore, because the file exists only on the chief's machine.
report: https://github.com/tensorflow/tensorflow/issues/5299
protocol: tf-v1
cluster: {evaluator: false}
launches:
  - faults: [{kill: ps/0, after_step: 25}]
matrix:
  variant:
    bug: {storage: local}
    fix: {storage: shared}
cells:
  - when: {variant: bug}
    expect: {outcome: failed, violations: [recovers]}
  - when: {variant: fix}
    expect: {end_step: 40}
