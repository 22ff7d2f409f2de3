description: Every host sees the others' files late, through saves, a rollback and the last evaluation.
launches:
  - faults:
      - {late_files: all, delay: 5s, at_time: 0}
      - {kill: ps/1, after_step: 20}
expect: {checkpoints: [20, 30, 40]}
