description: The evaluator waits for no marker, and picks up a checkpoint that is still being written.
report: https://github.com/PrimeIntellect-ai/prime-rl/pull/1584
protocol:
  base: in-place
  layout: {shard: &part "{checkpoint}/part-{shard}", marker: &marker "{checkpoint}/STABLE"}
  save:
    - {name: create, actor: ps, op: mkdir, path: "{checkpoint}"}
    - {name: write, actor: ps, op: write, path: *part}
    - {name: written, op: barrier}
    - {name: mark, op: write, content: marker, path: *marker}
  restore:
    - {name: read, actor: ps, op: read, path: *part}
launches:
  - faults: [{pause: ps/1, at: save.write, nth: 2, for: 5s}]
matrix:
  variant:
    bug: {protocol.layout.valid: always}
    fix: {protocol.layout.valid: marker}
cells:
  - when: {variant: bug}
    expect: {violations: [evaluation]}
  - when: {variant: fix}
    expect: {end_step: 40}
