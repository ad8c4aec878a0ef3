name: Bounds on the row sums and on the cells
description: >
  Each row is as full and as even as its caps allow. The first is held by two caps, the second by its own
  bound, and the third by all its caps.
axes: [3, 3]
constraints:
  - row_sum: {at_most: [10, 12, 30]}
  - cells:
      at_most:
        - [1, 2, 9]
        - [9, 9, 9]
        - [1, 1, 1]
expect:
  rule: water_fill
  values:
    - [1, 2, 7]
    - [4, 4, 4]
    - [1, 1, 1]
