description: Fine-tuning keeps the weights, and starts every counter again.
job: python3 train.py {dir}
launches:
  - checkpoint: {dir: pretrain}
  - start: warm
    from: [{dir: pretrain}]
    job: python3 train.py {dir} --init-from {from}
expect: {saved: {trainer.json/step: 3}}
matrix:
  variant:
    fix:
    step: {launches.1.job: "python3 train.py {dir} --init-from {from} --bug warm-keeps-step"}
    schedule: &schedule
      launches.1.job: python3 train.py {dir} --init-from {from} --bug warm-keeps-schedule
    schedule_on_purpose: {<<: *schedule, launches.1.carry: [scheduler]}
    weights: {launches.1.job: "python3 train.py {dir} --init-from {from} --bug warm-loses-weights"}
    master: {launches.1.job: "python3 train.py {dir} --init-from {from} --bug warm-stale-master"}
cells:
  - when: {variant: step}
    expect: {saved: {}, violations: [counters]}
  - when: {variant: schedule}
    expect: {violations: [counters]}
  - when: {variant: [weights, master]}
    expect: {violations: [roundtrip]}
