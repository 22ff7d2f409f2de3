description: SIGTERM comes in the middle of a step. A save must wait for the end of that step.
job: python3 train.py {dir}
launches:
  - faults: [{sigterm: all, at_output: step 5 loss, grace: 30s}]
  - {}
matrix:
  variant:
    fix:
    bug: {job: "python3 train.py {dir} --bug saves-mid-step"}
cells:
  - when: {variant: bug}
    expect: {violations: [equivalent]}
