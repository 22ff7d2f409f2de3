description: A background save fetches the rows, writes them, and only then fetches their slots, from a ps that has trained on.
protocol:
  base: in-place
  change:
    save.fetch: {state: &weights [dense, tables, versions]}
    save.write-model: {state: *weights}
    restore.read-model: {state: *weights}
  insert:
    - {after: save.write-model, name: rows-written, actor: ps, op: barrier}
    - {after: save.rows-written, name: fetch-slots, op: gather, state: [optimizer]}
    - {after: save.fetch-slots, name: write-slots, op: write, state: [optimizer], path: &slots "{checkpoint}/slots"}
    - {after: restore.read-model, name: read-slots, op: read, state: [optimizer], path: *slots}
model:
  tensors: {}
  tables: {user: {rows: 64, dim: 4}}
cluster: {evaluator: false}
checkpoint: {every: 10, full_every: 4, async: true}
launches:
  - faults:
      - {slow_io: chief, ops: write, delay: 100ms, times: 1, after_step: 19}
      - {kill: all, after_save: 2}
  - {}
matrix:
  variant:
    bug: {protocol.snapshot: live}
    fix: {protocol.snapshot: copy}
expect: {resumed_from: 20}
cells:
  - when: {variant: bug}
    expect: {violations: [roundtrip, equivalent]}
