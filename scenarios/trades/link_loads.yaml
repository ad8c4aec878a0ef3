name: Traffic matrix from link loads
description: >
  For a network engineer: three routers in a line. Last week's flows may be off by 30%, the load of B-C is exact, and
  two counts of A-B disagree. The expected flows are the root of (q / s²) ln(x / q) + Σ a (a·x − b) / sd² + λ c = 0,
  where q is the prior, s is its sd, a·x is a count's sum, b is its value, and c marks the flows on B-C.
axes:
  origin: [A, B]
  destination: [B, C]
prior:
  A: {B: 40, C: 30}
  B: {C: 60}
prior_sd: {of: prior, times: 0.3}
constraints:
  - linear:
      name: link loads
      matrix: {file: data/routing.csv}
      near: {file: data/loads.csv, column: load}
      sd: {file: data/loads.csv, column: sd}
  - block_sum: {labels: [A, null], near: 120, sd: 10, name: router A's own count}
expect:
  values: [[60.166708, 41.565294], [0, 62.434706]]
