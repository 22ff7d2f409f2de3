description: The marker precedes the table parts, so a crash between them leaves a checkpoint that only looks whole.
protocol: {base: paddle}
cluster: {evaluator: false}
launches:
  - faults: [{kill: all, at: save.write-table, nth: 3}]
  - start: resume
matrix:
  marker:
    early:
    last: {protocol.move: {save.write-marker: {after: save.await-ps}}}
expect: {resumed_from: 10}
cells:
  - when: {marker: early}
    expect: {outcome: failed, resumed_from: null, violations: [recovers]}
