name: Probabilities under a view on the mean
description: >
  For a risk analyst: three outcomes and a view on the mean return. The answer is exponential in the return, and
  1 : 2 : 4 has the mean 30/7.
axes:
  outcome: [fall, flat, rise]
constraints:
  - total: {equals: 1}
  - dot: {weights: [-10, 0, 10], equals: 30/7, name: mean return}
expect:
  values: [1/7, 2/7, 4/7]
