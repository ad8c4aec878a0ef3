name: The spread of a count
description: >
  With both margins fixed, a cell is hypergeometric. Its variance is 3000 × 7000 × 4000 × 6000 / (10000² × 9999),
  or 22.451². The spread is a large-count approximation, which is this close at 10,000.
constraints:
  - row_sum: {equals: {treated: 3000, control: 7000}}
  - col_sum: {equals: {recovered: 4000, ill: 6000}}
questions:
  spread: {std: {cell: {at: [treated, recovered]}}}
expect:
  cells: [{at: [treated, recovered], value: 1200}]
  answers: {spread: 22.451}
  rtol: 1e-4
