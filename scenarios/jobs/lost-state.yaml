description: Three ways for a resume to lose something, although every checkpoint is whole.
launches:
  - faults: [{kill: all, after_save: 2}]
  - {}
matrix:
  bug:
    forgets-schedule: {job: "python3 train.py {dir} --bug forgets-schedule"}
    takes-the-oldest: {job: "python3 train.py {dir} --bug takes-the-oldest"}
    saves-relative-position: {job: "python3 train.py {dir} --steps 15 --bug saves-relative-position"}
expect: {resumed_from_save: 2, violations: [equivalent]}
cells:
  - when: {bug: takes-the-oldest}
    expect: {resumed_from_save: 1, violations: [newest]}
