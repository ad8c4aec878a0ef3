name: Rounding that keeps the margins
description: >
  Every cell is 4/3. Plain rounding would give ones, and lose 3 of the 12. Here each cell becomes 1 or 2, and
  every margin is still 4.
axes: [3, 3]
constraints:
  - row_sum: {equals: 4}
  - col_sum: {equals: 4}
solve: {rounded: true, random_state: 1}
questions:
  rows: {value: row_sum}
  columns: {value: col_sum}
expect:
  integer: true
  values: 1.5
  atol: 0.5
  answers: {rows: 4, columns: 4}
