description: Estimator restores every ps by itself. Under TF2's coordinator the job fails, and the user relaunches it.
protocol: {base: tf-v2}
cluster: {evaluator: false}
launches:
  - faults: [{kill: ps/0, after_step: 25}]
  - {}
matrix:
  protocol.on_death: [rollback, abort_for_ps]
expect: {resumed_from: 40}
cells:
  - when: {protocol.on_death: abort_for_ps}
    expect: {resumed_from: 20}
