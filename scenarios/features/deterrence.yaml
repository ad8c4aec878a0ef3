name: Power deterrence with a K-factor
description: >
  The prior is K / cost², and an infinite cost makes a pair impossible. With only the origins known, each row
  of the prior, (1, 1/4, 0) and (1/2, 1, 1/4), is scaled to its total.
axes:
  origin: [a, b]
  destination: [a, b, c]
log_prior:
  values: [[1, 2, .inf], [2, 1, 2]]
  log: true
  times: -2
  plus: {values: [[1, 1, 1], [2, 1, 1]], log: true}
constraints:
  - row_sum: {equals: [50, 70]}
expect:
  values: [[40, 10, 0], [20, 40, 10]]
