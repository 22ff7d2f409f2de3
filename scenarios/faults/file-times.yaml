description: A copy has turned the order of the files' times around.
launches:
  - faults: [{kill: all, after_step: 35}]
  - before: [{file_times: reversed}]
expect: {resumed_from: 30, end_step: 40}
