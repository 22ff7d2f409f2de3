# This models the likely cause, not the symptom. The job of the report hangs in a collective, and
# ckptsim has none: its job trains on from tensors that were never restored.
description: Only the chief restores and nothing is broadcast, so the ranks hold different tensors.
report: https://github.com/horovod/horovod/issues/367
protocol: {base: in-place}
launches:
  - faults: [{kill: all, after_step: 25}]
  - {}
matrix:
  variant:
    bug: {protocol.skip: [restore.send]}
    fix:
cells:
  - when: {variant: bug}
    expect: {violations_include: [roundtrip]}
  - when: {variant: fix}
    expect: {resumed_from: 20}
