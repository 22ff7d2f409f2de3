description: A push counts if any ps accepts it, so a ps that got it late and refused it never sees those samples.
protocol: {base: elasticdl}
cluster: {workers: 3, evaluator: false}
train: {optimizer: sgd, grads_to_wait: 2}
launches:
  - faults: [{delay_messages: worker/1, to: ps/1, types: [push], delay: 1s, times: 12, after_step: 10}]
matrix:
  protocol.updates: [arrival, numbered]
  launches.0.faults.0.to: [ps/0, ps/1]
expect: {}
cells:
  - when: {protocol.updates: arrival}
    expect: {violations_include: [once]}
