description: An evaluator that trusts the marker can load a checkpoint before every ps has written its part.
protocol: {base: paddle}
launches:
  - faults: [{pause: ps/1, at: save.write-table, nth: 2, for: 5s}]
matrix:
  marker:
    early:
    last: {protocol.move: {save.write-marker: {after: save.await-ps}}}
expect: {}
cells:
  - when: {marker: early}
    expect: {violations: [evaluation]}
