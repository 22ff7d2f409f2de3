description: V1 shards on local disks restore if the chief shares a host with a ps, and only while each ps keeps its host.
protocol: tf-v1-sharded
storage: local
cluster: {evaluator: false}
hosts: {chief: a, ps/0: a, ps/1: b}
launches:
  - faults: [{kill: all, after_step: 25}]
  - start: resume
matrix:
  ps:
    stay:
    swap: {launches.1.hosts: {ps/0: b, ps/1: a}}
    move: {launches.1.hosts: {ps/1: c}}
expect: {resumed_from: 20}
cells:
  - when: {ps: [swap, move]}
    expect: {outcome: failed, resumed_from: null, violations: [recovers]}
