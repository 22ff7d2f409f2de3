description: An order to apply an update is delivered twice, and heard once.
launches:
  - faults: [{repeat_messages: chief, types: update, after_step: 15}]
expect: {end_step: 40}
