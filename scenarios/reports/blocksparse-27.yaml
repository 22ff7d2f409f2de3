# Workers here hold different parts of the model, where those of the report each hold a whole copy.
description: Every process saves to the same file, and the restore finds that it does not match its index.
report: https://github.com/openai/blocksparse/issues/27
protocol: {base: tf-v2-unsharded}
cluster: {evaluator: false}
launches:
  - faults: [{kill: all, after_step: 25}]
  - {}
matrix:
  variant:
    bug:
      protocol.layout.shard: &one "{checkpoint}.data"
      protocol.change:
        save.fetch: {actor: workers}
        save.write-data: {actor: workers, path: *one, via: null}
        restore.read-data: {path: *one}
      protocol.insert: [{before: save.write-index, name: written, op: barrier}]
    fix:
cells:
  - when: {variant: bug}
    expect: {outcome: failed, error_includes: manifest, violations: [durable]}
  - when: {variant: fix}
    expect: {resumed_from: 20}
