description: The step is restored but the weight version is not, so all work is refused as outdated and the job stalls.
report: https://github.com/nvidia-cosmos/cosmos-rl/pull/503
# The ps judges by the step, while workers label their work with the version that was loaded.
protocol: {rebase: put_at_step}
train: {mode: async, max_staleness: 4}
launches:
  - faults: [{kill: all, after_step: 25}]
  - {}
matrix:
  variant:
    bug: {protocol.restores: [dense, tables, optimizer, step, schedule, data, generator]}
    fix:
cells:
  - when: {variant: bug}
    expect: {outcome: hang, end_step: 20, violations: [counters, progress]}
  - when: {variant: fix}
    expect: {resumed_from: 20}
