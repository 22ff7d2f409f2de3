description: A scenario describes its own tensors and tables, and the job adds one more when it resumes.
model:
  tensors: {conv/kernel: [3, 3, 2, 5], conv/bias: [5], norm/scale: [], out/kernel: [5, 3]}
  tables: {query: {rows: 1000, dim: 3}, advert: {rows: 7, dim: 16}}
launches:
  - faults: [{kill: all, after_step: 25}]
  - model: {tensors: {out/bias: [3]}}
expect: {resumed_from: 20, start_versions: 20}
