description: The kernel moves 1,000 bytes a request, in the saves and in the resume.
launches:
  - faults:
      - {short_io: all, bytes: 1000, at_time: 0}
      - {kill: all, after_step: 25}
  - faults: [{short_io: all, bytes: 1000, at_time: 0}]
expect: {resumed_from: 20, end_step: 40}
