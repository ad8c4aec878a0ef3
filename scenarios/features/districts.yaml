name: Totals for districts of zones
description: >
  Tenure is known only by district. West is one block, so it is settled. In East, 8 × 14 / (2 × 16) keeps the
  prior's odds ratio of 3.5.
axes:
  block: [b1, b2, b3]
  tenure: [own, rent]
prior: [[7, 2], [1, 1], [1, 1]]
constraints:
  - row_sum: {equals: [10, 30, 20]}
  - cells:
      grouped: {block: {b1: East, b2: East, b3: West}}
      equals:
        East: {own: 24, rent: 16}
        West: {own: 5, rent: 15}
expect:
  values: [[8, 2], [16, 14], [5, 15]]
