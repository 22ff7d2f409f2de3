description: A job that cannot fall back may stop with an error instead, if the scenario allows it.
protocol: tf-v2
cluster: {evaluator: false}
launches:
  - faults: [{kill: all, after_save: 3}]
  - before: [{damage: truncate, save: 3, file: "*.data-00000-*"}]
matrix:
  launches.1.may_refuse: [true, false]
cells:
  - when: {launches.1.may_refuse: false}
    expect: {outcome: failed, violations: [recovers]}
