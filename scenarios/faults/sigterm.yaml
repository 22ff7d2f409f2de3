description: The job is preempted. It finishes the step under way, saves within the grace period, and loses nothing.
launches:
  - faults: [{sigterm: all, grace: 30s, after_step: 25}]
  - start: resume
expect: {resumed_from: 25, end_step: 40}
