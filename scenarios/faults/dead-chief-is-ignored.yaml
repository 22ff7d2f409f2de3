description: A protocol that ignores a dead chief goes on from what the ps hold, and does no step twice.
launches:
  - faults:
      - {kill: chief, after_step: 25}
      # After a rollback to step 20, the job would be killed before it reached step 30.
      - {kill: all, at: train.apply, by: ps/0, nth: 33}
matrix:
  protocol.on_death: [ignore, rollback]
  checkpoint.async: [false, true]
expect: {outcome: killed}
cells:
  - when: {protocol.on_death: ignore}
    expect: {end_step: 32}
  - when: {protocol.on_death: rollback}
    expect: {end_step: 27}
