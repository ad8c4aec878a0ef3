name: Traffic matrix from link loads
description: >
  For a network engineer: three routers in a line, and two counts of the first link that disagree. Weighted by
  1 / sd², they settle on 104. Both links then carry 104, and as A to C crosses both, the prior is scaled by 2
  for each link that a flow crosses.
axes:
  origin: [A, B]
  destination: [B, C]
prior:
  A: {B: 26, C: 13}
  B: {C: 26}
constraints:
  - linear:
      name: link loads
      matrix: {file: data/routing.csv}
      near: {file: data/loads.csv, column: load}
      sd: {file: data/loads.csv, column: sd}
  - block_sum: {labels: [A, null], near: 120, sd: 10, name: router A's own count}
expect:
  values: [[52, 52], [0, 52]]
