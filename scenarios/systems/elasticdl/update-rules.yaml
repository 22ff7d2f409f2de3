description: Gradients to wait for, tolerance and modulation are settings of any protocol.
# With one ps, since several may disagree about a push; see accepted-by-any.yaml.
cluster: {ps: 1, workers: 4, evaluator: false}
train: {optimizer: sgd}
matrix:
  protocol: [elasticdl, atomic]
  rule:
    wait-for-2: {train.grads_to_wait: 2}
    tolerate-1: {train.grads_to_wait: 2, train.sync_version_tolerance: 1}
    wait-for-6: {train.grads_to_wait: 6}
    async: {train.mode: async}
    modulated: {train.mode: async, train.lr_staleness_modulation: true}
expect: {end_step: 40}
