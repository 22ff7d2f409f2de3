# With a restart but no restore (--set protocol.on_death=ignore) the new server has no parameters.
description: Nothing replaces a dead server, so the job freezes.
report: https://github.com/dmlc/ps-lite/issues/68
launches:
  - faults: [{kill: ps/1, after_step: 25}]
matrix:
  variant:
    bug: {restart_delay: never}
    fix: {restart_delay: 1s}
cells:
  - when: {variant: bug}
    expect: {outcome: hang, violations: [progress]}
  - when: {variant: fix}
    expect: {end_step: 40}
