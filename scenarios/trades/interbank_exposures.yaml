name: Interbank exposures
description: >
  For a bank supervisor: who lends to whom, from balance sheets alone. No bank lends to itself, so K's 6 must
  be all that L and M borrow. That leaves nothing for them to lend each other.
axes:
  lender: &banks [K, L, M]
  borrower: *banks
constraints:
  - row_sum: {equals: [6, 2, 2], name: assets}
  - col_sum: {equals: [4, 3, 3], name: liabilities}
  - diagonal: {equals: 0}
expect:
  values:
    K: [0, 3, 3]
    L: [2, 0, 0]
    M: [2, 0, 0]
