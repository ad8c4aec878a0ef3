name: Two loans that default together
description: >
  For a risk analyst. Both default with probability 0.02 × 0.2 + 0.25 × 0.14 × 0.4, where 0.14 and 0.4 are
  their standard deviations. Their correlation cannot leave −1/14 to 2/7.
joint:
  marginals:
    first: {bernoulli: {p: 0.02}}
    second: {bernoulli: {p: 0.2}}
  correlation: 0.25
questions:
  both default: {pdf: [1, 1]}
  possible correlations: {correlation_range: [first, second]}
expect:
  answers:
    both default: 0.018
    possible correlations: {low: -1/14, high: 2/7}
