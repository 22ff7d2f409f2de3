# Tests a `rebase` decision: which step and versions training starts from, and which values stay.
# Point it at your own logic, here or on the command line:
#   ckptsim run version-reset.yaml --set protocol.rebase=policy.py:rebase
version: 1
description: Version-reset logic gives the right step, versions and weights for every kind of start.
protocol:
  base: atomic
  rebase: standard
  admit: all
  ready: when_updated  # a worker waits for a newer version, so one that is ahead hangs the job
cluster: {workers: 1, evaluator: false}
model: {tensors: {dense/kernel: [4, 2], dense/bias: [2]}, tables: {user: {rows: 8, dim: 4}}}
train: {micro_batches: 1, micro_batch_size: 2, samples: 16}
checkpoint: {every: 0}

launches:
  # The first two prepare a checkpoint whose versions differ from its step: 4, 5 or 6.
  - {protocol: {rebase: standard}, train: {steps: 3}, checkpoint: {dir: first}}
  - protocol: {rebase: standard}
    start: warm
    from: [{dir: first}]
    reset_param_version: false
  # The third is under test, and starts at step 5.
  - train: {steps: 8}
    # Declare what your warm start carries over, of schedule, data, optimizer and generator.
    carry: []

matrix:
  start:
    fresh: &new-history
      launches.1.train.steps: 9
      launches.2.start: fresh
      launches.2.start_step: 5
      launches.2.checkpoint.dir: tuned
    warm:
      <<: *new-history
      launches.2.start: warm
      launches.2.from: [{dir: run}]
    resume: {launches.1.train.steps: 5, launches.2.start: resume}
  reset:
    unset: {launches.2.reset_param_version: null}
    true: {launches.2.reset_param_version: true}
    false: {launches.2.reset_param_version: false}
  saved:  # the saved versions, against the start step; `cells` arranges it
    below:
    at:
    above:
  new_params:
    none:
    one: {launches.2.model.tensors.head/kernel: [2, 1]}
  cluster.ps: [1, 3]

expect: {start_step: 5, start_versions: 5, end_step: 8}

cells:
  - {when: {saved: below}, set: {launches.1.start_step: 8}}
  - {when: {saved: at}, set: {launches.1.start_step: 7}}
  - {when: {saved: above}, set: {launches.1.start_step: 6}}
  - {when: {start: resume, saved: below}, set: {launches.1.start_step: 4}}
  - {when: {start: resume, saved: at}, set: {launches.1.start_step: 3}}
  - {when: {start: resume, saved: above}, set: {launches.1.start_step: 2}}

  # Without a reset, what was loaded keeps its version. Left unset, only a resume has none.
  - when: {start: [warm, resume], reset: false, saved: below}
    expect: &kept-below {start_versions: {dense/kernel: 4, dense/bias: 4, user: 4}}
  - when: {start: [warm, resume], reset: false, saved: above}
    expect: &kept-above {start_versions: {dense/kernel: 6, dense/bias: 6, user: 6}}
  - {when: {start: resume, reset: unset, saved: below}, expect: *kept-below}
  - {when: {start: resume, reset: unset, saved: above}, expect: *kept-above}
