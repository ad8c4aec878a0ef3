name: Balancing a social accounting matrix
description: >
  For an economist: each account must spend what it receives. Payments of 9 one way and 4 the other meet at
  their geometric mean.
axes:
  to: &accounts [households, firms]
  from: *accounts
prior: [[0, 9], [4, 0]]
constraints:
  - row_sum: {equals: col_sum}
expect:
  values: [[0, 6], [6, 0]]
