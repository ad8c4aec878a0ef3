name: Matrix estimation from a count
description: >
  For a transport planner: the old matrix and the count are about equally good, so the estimate lies about halfway.
  It is the root of ln(x / 100) + (x − 120) / 100 = 0, and its variance is 1 / (1 / x + 1 / 100). Nothing was
  counted westbound, so that flow stays as it was.
axes:
  origin: &zones [West, East]
  destination: *zones
prior: [[0, 100], [80, 0]]
prior_sd: {of: prior, times: 0.1}
constraints:
  - linear: {name: counts, matrix: {bridge eastbound: {West: {East: 1}}}, near: 120, sd: 10}
questions:
  standard error: {std: {cell: {at: [West, East]}}}
output: {geh: true}
expect:
  values: [[0, 110.245788], [80, 0]]
  answers: {standard error: 7.241314}
