description: In async training all that one ps is sent comes late, and saves still cut at one step.
train: {mode: async}
launches:
  - faults:
      - {delay_messages: all, to: ps/1, delay: 1s, after_step: 15}
      - {kill: all, after_step: 25}
  - start: resume
expect: {resumed_from: 20, end_step: 40}
