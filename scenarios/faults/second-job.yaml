description: A second job is started in the same folder, and the lock keeps it out.
launches:
  - faults:
      - {second_job: fresh, steps: 10, after_step: 25}
      - {kill: all, after_step: 27}
  - start: resume
expect: {resumed_from: 20, end_step: 40, warnings_include: another job is using run}
