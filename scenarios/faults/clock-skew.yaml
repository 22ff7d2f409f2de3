description: The clocks jump back an hour, so the newest checkpoint has the oldest date.
launches:
  - faults:
      - {clock_skew: all, behind: 1h, after_step: 15}
      - {kill: all, after_step: 25}
  - start: resume
expect: {resumed_from: 20, end_step: 40}
