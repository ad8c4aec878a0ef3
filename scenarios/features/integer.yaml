name: The likeliest table of whole numbers
description: >
  This table can happen in 13! / (4! 4!) = 10,810,800 ways, more than any other with these sums. It is no
  rounding of the real answer, whose first cell is 2.46.
constraints:
  - row_sum: {equals: [4, 9]}
  - col_sum: {equals: [8, 1, 1, 1, 1, 1]}
solve: {integer: true}
expect:
  values:
    - [4, 0, 0, 0, 0, 0]
    - [4, 1, 1, 1, 1, 1]
