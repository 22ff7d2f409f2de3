description: One command starts warm the first time, and resumes after that.
job: python3 train.py {dir} --init-from {from}
launches:
  - {checkpoint: {dir: pretrain}, job: "python3 train.py {dir}"}
  - {from: [{dir: pretrain}], faults: [{kill: all, after_save: 2}]}
  - {from: [{dir: pretrain}]}
expect: {resumed_from_save: 2}
matrix:
  variant:
    fix:
    bug: {job: "python3 train.py {dir} --init-from {from} --bug warm-every-time"}
cells:
  - when: {variant: bug}
    expect: {resumed_from_save: null, violations: [newest]}
