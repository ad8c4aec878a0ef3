name: A known total, with bounds on the row sums
description: >
  Oikonomou, section 4. An even share of 15 is too much for the first row, which takes its 10. The other two
  share the remaining 35.
axes: [3, 2]
constraints:
  - total: {equals: 45}
  - row_sum: {at_most: [10, 20, 30]}
expect:
  rule: product
  values:
    - [5, 5]
    - [8.75, 8.75]
    - [8.75, 8.75]
