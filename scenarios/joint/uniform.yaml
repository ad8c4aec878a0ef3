name: Two uniform variables
description: >
  The maximum-entropy copula with a correlation of 0.5. The figures are from a separate fit on 40 and on 80
  Gauss nodes, which agree on every digit.
joint:
  marginals: {u: uniform, v: uniform}
  correlation: 0.5
expect:
  multipliers: -7.54233682
  mutual_information: 0.13944110
