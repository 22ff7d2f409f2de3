description: The evaluator stops only at the last step, which never comes when the input ends first.
report: https://github.com/tony-framework/TonY/pull/345
launches:
  - faults: [{end_of_input: all, after_step: 25}]
matrix:
  variant:
    bug: {evaluator.stop: max_steps}
    fix: {evaluator.stop: done}
cells:
  - when: {variant: bug}
    expect: {outcome: hang, violations: [progress]}
  - when: {variant: fix}
    expect: {end_step: 25}
