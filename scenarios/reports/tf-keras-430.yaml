description: The best loss so far is not restored, so after a restart a worse model replaces the best one.
report: https://github.com/keras-team/tf-keras/issues/430
evaluator: {keep_best: true}
launches:
  - faults: [{kill: all, after_step: 25}]
  # Training goes badly from here on, and the evaluator joins late.
  - {train: {learning_rate: 2}, evaluator: {start_delay: 1m}}
matrix:
  variant:
    bug: {evaluator.restores_best: false}
    fix: {evaluator.restores_best: true}
cells:
  - when: {variant: bug}
    expect: {violations: [evaluation]}
  - when: {variant: fix}
    expect: {resumed_from: 20}
