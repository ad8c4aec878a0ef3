name: Correlations that no distribution has
description: >
  Of three fair coins, two always agree, so their correlations cannot average below −1/3. A matrix of −0.4 is
  positive definite all the same.
joint:
  marginals:
    a: &coin {values: [0, 1], probabilities: [0.5, 0.5]}
    b: *coin
    c: *coin
  correlation:
    a: {b: -0.4, c: -0.4}
    b: {c: -0.4}
expect:
  error: infeasible
