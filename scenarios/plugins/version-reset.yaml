# Tests a `rebase` decision: the step, versions, schedule and data position that training starts
# from, and whether the weights, the optimizer and the generator stay.
# Point it at your own logic, here or on the command line:
#   ckptsim run version-reset.yaml --set protocol.rebase=policy.py:rebase
version: 1
description: Version-reset logic gives the right counters and state for every kind of start.
protocol:
  base: atomic
  rebase: standard  # name your own logic here, as in policy.py:rebase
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
  # The third is under test, and starts at step 5, or at 0.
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
    warm: &warm
      <<: *new-history
      launches.2.start: warm
      launches.2.from: [{dir: run}]
    warm_at_0: {<<: *warm, launches.2.start_step: 0}
    # A resumed job is often still configured with the step that it first started at.
    resume: {launches.1.train.steps: 5, launches.2.start: resume, launches.2.start_step: 2}
    # The schedule and the data were carried over once, so the step no longer tells where they are.
    resume_carried:
      launches.1.train.steps: 5
      launches.1.carry: [schedule, data]
      launches.2.start: resume
    # The source has reached the step at which this job ends. There is still training to do.
    warm_from_last: {<<: *warm, launches.1.train.steps: 8}
    resume_at_last: {launches.1.train.steps: 8, launches.2.start: resume}
    warm_resume_twice:
      <<: *warm
      launches.2.train.steps: 6
      launches.3: {start: resume, checkpoint: {dir: tuned}, train: {steps: 7}}
      launches.4: {start: resume, checkpoint: {dir: tuned}, train: {steps: 8}}
    # One command line for every launch: warm the first time, and a resume after that.
    auto_first: {<<: *warm, launches.2.start: auto}
    auto_again:
      <<: *warm
      launches.2.start: auto
      launches.2.train.steps: 7
      launches.3:
        {start: auto, from: [{dir: run}], start_step: 5, checkpoint: {dir: tuned}, train: {steps: 8}}
  reset:
    unset: {launches.2.reset_param_version: null}
    true: {launches.2.reset_param_version: true}
    false: {launches.2.reset_param_version: false}
  saved:  # the saved versions, against the start step; `cells` arranges it
    below:
    at:
    above:
    zero:  # which is not the same as not saved; the seed makes its values unlike fresh ones
      {launches.0.train.steps: 0, launches.0.train.seed: 2}
    mixed:  # one parameter has another version than the rest
      launches.1.model.tensors.late/bias: [2]
      launches.2.model.tensors.late/bias: [2]
  new_params:
    none:
    one: {launches.2.model.tensors.head/kernel: [2, 1]}
  cluster.ps: [1, 3]

expect: {start_step: 5, start_versions: 5, end_step: 8}

cells:
  - {when: {start: fresh, saved: [zero, mixed]}, skip: true}
  - {when: {start: warm_at_0, saved: [below, at, mixed]}, skip: true}
  - {when: {start: warm_at_0}, expect: {start_step: 0, start_versions: 0}}
  - when:
      start: &later [resume_carried, warm_from_last, resume_at_last, warm_resume_twice, auto_first, auto_again]
      saved: [at, above, zero, mixed]
    skip: true
  - {when: {start: *later, reset: [true, false]}, skip: true}
  - {when: {start: resume_carried}, expect: {start_versions: {dense/kernel: 4}}}
  - {when: {start: resume_at_last}, expect: {start_step: 8, start_versions: {dense/kernel: 7}}}
  - {when: {start: [warm_resume_twice, auto_again]}, expect: {start_step: 7, start_versions: 7}}

  - {when: {saved: zero}, set: {launches.1.start_step: 9}}
  - {when: {saved: [below, mixed]}, set: {launches.1.start_step: 8}}
  - {when: {saved: at}, set: {launches.1.start_step: 7}}
  - {when: {saved: above}, set: {launches.1.start_step: 6}}
  - {when: {start: resume, saved: zero}, set: {launches.1.start_step: 5}}
  - when: {start: [resume_carried, warm_from_last, resume_at_last]}
    set: {launches.1.start_step: 4}
  - {when: {start: resume, saved: [below, mixed]}, set: {launches.1.start_step: 4}}
  - {when: {start: resume, saved: at}, set: {launches.1.start_step: 3}}
  - {when: {start: resume, saved: above}, set: {launches.1.start_step: 2}}

  # Without a reset, what was loaded keeps its version. Left unset, only a resume has none.
  - when: {start: [warm, resume], reset: false, saved: zero}
    expect: &kept-zero {start_versions: {dense/kernel: 0, dense/bias: 0, user: 0}}
  - when: {start: [warm, resume], reset: false, saved: [below, mixed]}
    expect: &kept-below {start_versions: {dense/kernel: 4, dense/bias: 4, user: 4}}
  - when: {start: [warm, warm_at_0, resume], reset: false, saved: above}
    expect: &kept-above {start_versions: {dense/kernel: 6, dense/bias: 6, user: 6}}
  - {when: {start: resume, reset: unset, saved: zero}, expect: *kept-zero}
  - {when: {start: resume, reset: unset, saved: [below, mixed]}, expect: *kept-below}
  - {when: {start: resume, reset: unset, saved: above}, expect: *kept-above}
