name: A symmetric table with known diagonal blocks
description: >
  The traffic within each of three regions is known. Between regions the answer has the form a[i] × a[j], and
  these sums were made from a = (1, 2, 3, 1, 2).
axes:
  from: &nodes [N1, N2, S1, S2, W1]
  to: *nodes
constraints:
  - row_sum: {equals: [11, 16, 19, 12, 20]}
  - cells:
      name: traffic within regions
      equals:
        N1: {N1: 4, N2: 1}
        N2: {N1: 1, N2: 3}
        S1: {S1: 2, S2: 2}
        S2: {S1: 2, S2: 5}
        W1: {W1: 6}
  - symmetric
expect:
  rule: fixed_diagonal
  values:
    N1: [4, 1, 3, 1, 2]
    N2: [1, 3, 6, 2, 4]
    S1: [3, 6, 2, 2, 6]
    S2: [1, 2, 2, 5, 2]
    W1: [2, 4, 6, 2, 6]
