name: A prior with one margin
description: Each row keeps the prior's proportions.
prior: [[1, 3], [2, 2]]
constraints:
  - row_sum: {equals: [8, 10]}
expect:
  rule: rescaled_prior
  values: [[2, 6], [5, 5]]
