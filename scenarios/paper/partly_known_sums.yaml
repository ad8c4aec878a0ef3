name: Partly known column sums
description: >
  Oikonomou, equation (2.7). Two columns take 24 of the 60. Nothing tells the other three apart, so each
  takes 12.
axes: [3, 5]
constraints:
  - row_sum: {equals: [10, 20, 30]}
  - col_sum: {equals: [6, 18, null, null, null]}
expect:
  rule: product
  values:
    - [1, 3, 2, 2, 2]
    - [2, 6, 4, 4, 4]
    - [3, 9, 6, 6, 6]
