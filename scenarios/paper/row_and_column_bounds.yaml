name: Bounds on the row and column sums
description: >
  Oikonomou, section 5. The rows allow 60 and the columns 108, so the rows are full. The two tight columns
  take 6 and 12, and the two loose ones share the remaining 42.
axes: [3, 4]
constraints:
  - row_sum: {at_most: [10, 20, 30]}
  - col_sum: {at_most: [6, 12, 40, 50]}
expect:
  rule: product
  values:
    - [1, 2, 3.5, 3.5]
    - [2, 4, 7, 7]
    - [3, 6, 10.5, 10.5]
