name: Bounds on the row sums
description: >
  Oikonomou, section 3. A fuller table can happen in more ways, so each row reaches its bound, and is spread
  evenly over the columns.
axes: [3, 5]
constraints:
  - row_sum: {at_most: [10, 20, 30]}
expect:
  rule: product
  values:
    - [2, 2, 2, 2, 2]
    - [4, 4, 4, 4, 4]
    - [6, 6, 6, 6, 6]
