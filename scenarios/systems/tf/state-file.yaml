description: Only the state file says what is latest. There is no fallback, and no check of the data.
protocol: {base: tf-v2}
cluster: {evaluator: false}
launches:
  - faults: [{kill: all, after_step: 25}]
  - {}
matrix:
  protocol.select: [pointer, highest_loadable]
  lost:
    state-file: {launches.1.before: [{damage: remove, checkpoint: 20, file: checkpoint}]}
    index: {launches.1.before: [{damage: remove, checkpoint: 20, file: "{checkpoint}.index"}]}
    data: {launches.1.before: [{damage: truncate, checkpoint: 20, shard: 0}]}
expect: {resumed_from: 10}
cells:
  - when: {lost: state-file}
    expect: {resumed_from: 20}
  - when: {protocol.select: pointer, lost: [state-file, index]}
    expect: {resumed_from: null, violations: [newest]}
  - when: {protocol.select: pointer, lost: data}
    expect: {outcome: failed, resumed_from: null, violations: [recovers]}
