description: A state file that cannot be read or parsed counts as no checkpoint, so the job starts over. An empty one is an error.
cluster: {evaluator: false}
launches:
  - faults: [{kill: all, after_step: 25}]
  - {}
matrix:
  protocol: [tf-v1, tf-v2, tf-v2-unsharded]
  state-file:
    unreadable: {launches.1.faults: [{io_error: chief, ops: read, at: restore.select}]}
    cut-in-first-line: {launches.1.before: [{damage: truncate, checkpoint: 20, file: checkpoint, offset: 30}]}
    cut-in-second-line: {launches.1.before: [{damage: truncate, checkpoint: 20, file: checkpoint, offset: 50}]}
    empty: {launches.1.before: [{damage: truncate, checkpoint: 20, file: checkpoint, offset: 0}]}
cells:
  - when: {state-file: [unreadable, cut-in-first-line, cut-in-second-line]}
    expect: {start_step: 0, end_step: 40, violations: [newest], warnings_include: [is ignored]}
  - when: {state-file: empty}
    expect: {outcome: failed, error_includes: checkpoint is empty, violations: [recovers]}
