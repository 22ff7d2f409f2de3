description: ps i loads only part i. With fewer ps rows are silently lost, and with more a part is missing.
protocol: {base: paddle}
cluster: {evaluator: false}
launches:
  - faults: [{kill: all, after_step: 25}]
  - start: resume
matrix:
  protocol.change[restore.read-table].files: [own, all]
  launches.1.cluster.ps: [1, 3]
expect: {resumed_from: 20}
cells:
  - when: {"protocol.change[restore.read-table].files": own, launches.1.cluster.ps: 1}
    expect: {violations: [complete, roundtrip, equivalent]}
  - when: {"protocol.change[restore.read-table].files": own, launches.1.cluster.ps: 3}
    expect: {outcome: failed, resumed_from: null, violations: [recovers]}
