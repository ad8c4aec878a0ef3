name: Nothing limits the total
description: The second row may grow for ever, and a fuller table is always more likely.
axes: [2, 2]
constraints:
  - row_sum: {at_most: [10, null]}
expect:
  error: unbounded
