description: A real program is killed after its second save, and must go on as if nothing had happened.
job: python3 train.py {dir}
launches:
  - faults: [{kill: all, after_save: 2}]
  - {}
expect: {resumed_from_save: 2}
