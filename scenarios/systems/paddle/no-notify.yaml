description: The high-level Trainer never notifies the ps, so a resume silently starts the tables afresh.
protocol: {base: paddle}
cluster: {evaluator: false}
launches:
  - faults: [{kill: all, after_step: 25}]
  - start: resume
matrix:
  tables:
    forgotten: {protocol.skip: [save.create-table, save.notify, save.write-table, restore.read-table]}
    notified:
expect: {resumed_from: 20}
cells:
  - when: {tables: forgotten}
    expect: {violations: [durable, complete, roundtrip, equivalent]}
