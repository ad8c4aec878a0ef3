name: Measurements that give way
description: >
  The rows are exact and add up to 51. The two columns are measured equally well, so each moves by half of the
  missing 1. A cell is then its row × its moved column / 51.
constraints:
  - row_sum: {equals: {north: 31, south: 20}}
  - col_sum: {near: {own: 30, rent: 20}, sd: 1}
questions:
  columns: {value: col_sum}
expect:
  answers: {columns: [30.5, 20.5]}
  values:
    north: [945.5/51, 635.5/51]
    south: [610/51, 410/51]
