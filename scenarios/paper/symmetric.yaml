name: A symmetric table
description: The row sums are then the column sums too, so each cell is the product of two of them over the total.
axes: [3, 3]
constraints:
  - row_sum: {equals: [6, 12, 18]}
  - symmetric
expect:
  rule: product
  values:
    - [1, 2, 3]
    - [2, 4, 6]
    - [3, 6, 9]
