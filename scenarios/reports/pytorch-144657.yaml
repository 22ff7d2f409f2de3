description: A background save makes no copy, so a slow writer stores values from later steps.
report: https://github.com/pytorch/pytorch/issues/144657
# The system of the report keeps no checksums.
protocol: {change: {restore.read-shards: {verify: none}}}
checkpoint: {async: true}
cluster: {evaluator: false}
launches:
  - faults:
      - {slow_io: ps/0, delay: 100ms, after_step: 15}
      - {kill: all, at: save.done, nth: 2}
  - {}
matrix:
  variant:
    bug: {protocol.snapshot: live}
    fix: {protocol.snapshot: copy}
cells:
  - when: {variant: bug}
    expect: {violations: [durable, roundtrip, equivalent]}
  - when: {variant: fix}
    expect: {resumed_from: 20}
