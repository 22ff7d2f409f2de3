description: On local disks the ps that merges a V2 checkpoint cannot see the other's part, unless they share a host.
protocol: tf-v2
storage: local
cluster: {evaluator: false}
matrix:
  ps:
    apart:
    together: {hosts: {ps/0: a, ps/1: a}}
expect: {}
cells:
  - when: {ps: apart}
    expect: {outcome: failed, end_step: 10, error_includes: part-00000-of-00002.index}
