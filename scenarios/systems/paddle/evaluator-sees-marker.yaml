description: An evaluator that trusts the marker can load a checkpoint before every ps has written its part.
protocol: {base: paddle}
cluster: {ps: 6}
train: {step_time: 1ms}
checkpoint: {every: 2}
evaluator: {throttle: 0}
matrix:
  marker:
    early:
    last: {protocol.move: {save.write-marker: {after: save.await-ps}}}
expect: {}
cells:
  - when: {marker: early}
    expect: {violations: [evaluation]}
