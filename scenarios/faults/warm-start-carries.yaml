description: A warm start continues just what it is told to carry, also across a later crash.
launches:
  - train: {steps: 20}
    checkpoint: {dir: pretrain}
  - start: warm
    from: [{dir: pretrain}]
    start_step: 3
    cluster: {ps: 3}
    faults: [{kill: all, after_step: 15}]
  - {}
matrix:
  carry:
    nothing:
    schedule: {launches.1.carry: [schedule]}
    data: {launches.1.carry: [data]}
    optimizer: {launches.1.carry: [optimizer]}
    generator: {launches.1.carry: [generator]}
expect: {resumed_from: 10, start_versions: 10}
