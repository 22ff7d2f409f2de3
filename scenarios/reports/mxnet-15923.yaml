description: The optimizer's slots live on the ps and are never saved, so restarting the ps loses them.
report: https://github.com/apache/mxnet/issues/15923
launches:
  - faults:
      - {kill: ps/0, after_step: 25}
      - {kill: ps/1, after_step: 25}
matrix:
  variant:
    bug: {protocol.saves: [dense, tables, versions, step, schedule, data, generator]}
    fix:
cells:
  - when: {variant: bug}
    expect: {violations: [roundtrip, equivalent]}
  - when: {variant: fix}
    expect: {end_step: 40}
