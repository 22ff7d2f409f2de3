# Every key has a default, so keep only what matters to you.
# `ckptsim schema --markdown` lists the keys; `ckptsim list` the presets, points and invariants.
version: 1
description: The job dies, its newest checkpoint loses a shard, and it resumes on more servers.

# Each role is a process. In place of `cluster` you can paste your TF_CONFIG:
#   tf_config: {"cluster": {"chief": ["a:2222"], "worker": ["b:2222"], "ps": ["c:2222", "d:2222"]}}
cluster: {ps: 2, workers: 2, evaluator: true}

# How checkpoints are saved and restored: a preset, or changes to one, such as your own logic:
#   protocol: {base: atomic, rebase: policy.py:rebase}
protocol: atomic

# To mirror your model, name its tensors and tables:
#   model: {tensors: {dense/kernel: [12, 8]}, tables: {user: {rows: 64, dim: 4}}}
train: {steps: 40, mode: sync, optimizer: adam}
checkpoint: {every: 10, keep: 3}

# The job is started once for each entry, over the same storage.
launches:
  - faults:
      - {kill: worker/1, after_step: 12}  # one role dies, and is restarted
      - {kill: all, after_step: 25}       # the whole job dies, which ends this launch
  - before:                               # what happens to storage in between
      - {damage: remove, checkpoint: 20, shard: 1}
    start: resume
    cluster: {ps: 3}                      # a launch may override any setting above

# The invariants are always checked. This adds what must be true of the last launch.
expect:
  outcome: completed
  resumed_from: 10
  end_step: 40
