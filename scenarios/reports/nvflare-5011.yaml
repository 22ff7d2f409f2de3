description: Each save writes straight onto the one live file, so a full disk destroys the last good checkpoint.
report: https://github.com/NVIDIA/NVFlare/pull/5011
protocol:
  base: in-place
  layout: {checkpoint: current, shard: "{checkpoint}"}
  save:
    - {name: fetch, op: gather}
    - {name: write, op: write, path: "{checkpoint}"}
  restore:
    - {name: read, op: read, path: "{checkpoint}"}
    - {name: send, op: scatter}
cluster: {evaluator: false}
launches:
  - faults: [{disk_full: all, at: save.write, nth: 2, after_bytes: 2000}]
  - {}
matrix:
  variant:
    bug:
    fix:
      protocol.change: {save.write: {path: draft}}
      protocol.insert:
        - {after: save.write, name: sync, op: sync, path: draft}
        - {after: save.sync, name: publish, op: rename, path: draft, to: "{checkpoint}"}
        - {after: save.publish, name: sync-folder, op: sync, path: "."}
cells:
  - when: {variant: bug}
    expect: {outcome: failed, violations: [durable]}
  - when: {variant: fix}
    expect: {resumed_from: 10}
