# The run behind figures/versions.png.
description: A warm start gives the workers version 20 and the ps version 0, so training hangs after one step.
protocol: singa-pre42
cluster: {evaluator: false}
launches:
  - {train: {steps: 20}, checkpoint: {dir: pretrained}}
  - {start: warm, from: [{dir: pretrained, checkpoint: 20}]}
expect: {outcome: hang, violations_include: [progress]}
