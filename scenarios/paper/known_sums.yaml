name: Known row and column sums
description: >
  Oikonomou, "Analytical Forms for Most Likely Matrices Derived from Incomplete Information", section 2.
  With every sum known, each cell is row sum × column sum / total: the gravity model.
axes: [3, 4]
constraints:
  - row_sum: {equals: [10, 20, 30]}
  - col_sum: {equals: [6, 18, 12, 24]}
expect:
  rule: product
  values:
    - [1, 3, 2, 4]
    - [2, 6, 4, 8]
    - [3, 9, 6, 12]
