name: Totals that disagree
description: The rows add up to 51 and the columns to 50, so no table has both.
constraints:
  - row_sum: {equals: {north: 31, south: 20}}
  - col_sum: {equals: {own: 30, rent: 20}}
expect:
  error: infeasible
  message: [51, 50]
