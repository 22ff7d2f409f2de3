description: With one ps the save works, but the chief gets the state file and no index, unless it shares the host.
protocol: tf-v2
storage: local
cluster: {ps: 1, evaluator: false}
launches:
  - faults: [{kill: all, after_step: 25}]
  - {}
matrix:
  chief:
    apart:
    beside-ps: {hosts: {ps/0: a, chief: a}}
expect: {resumed_from: 20}
cells:
  - when: {chief: apart}
    expect: {resumed_from: null, violations: [newest]}
