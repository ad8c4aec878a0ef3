name: Input-output update with a negative cell
description: >
  For an economist: GRAS multiplies a positive cell by its row and column factors, and divides a negative one
  by them. The totals were made with the factors (2, 1) for the rows and (1, 2) for the columns.
axes:
  product: [goods, services]
  use: [industry, stocks]
signed: true
prior:
  goods: [4, -2]
  services: [2, 6]
constraints:
  - row_sum: {equals: [7.5, 14]}
  - col_sum: {equals: [10, 11.5]}
expect:
  values: [[8, -0.5], [2, 12]]
