name: A symmetric table with a known diagonal
description: >
  Off the diagonal the answer has the form a[i] × a[j]. These sums were made from a = (1, 2, 3, 4), and only
  one table of that form has them.
axes: [4, 4]
constraints:
  - row_sum: {equals: [14, 16, 23, 25]}
  - diagonal: {equals: [5, 0, 2, 1]}
  - symmetric
expect:
  rule: fixed_diagonal
  values:
    - [5, 2, 3, 4]
    - [2, 0, 6, 8]
    - [3, 6, 2, 12]
    - [4, 8, 12, 1]
