description: The folder stays locked while the chief is dead, so a second job cannot displace its only checkpoint.
train: {steps: 4}
checkpoint: {every: 2, keep: 1}
launches:
  - faults:
      - {kill: chief, after_step: 3}
      - {second_job: fresh, after_step: 3}
expect: {end_step: 4, warnings_include: another job is using run}
