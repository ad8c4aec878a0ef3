name: A loss on two loans, under the Gaussian copula
description: >
  For a credit analyst. Each loan defaults half of the time, and their normal scores have a correlation of 0.5, so both
  default with probability 1/4 + arcsin(0.5) / 2π = 1/3, and the larger one alone with 1/6. The worst 40% of outcomes
  are 1/3 at a loss of 130 and 1/15 at a loss of 100, with a mean of 125.
joint:
  marginals:
    small: {bernoulli: 0.5}
    large: {bernoulli: 0.5}
  normal_score_correlation: 0.5
questions:
  both default: {pdf: [1, 1]}
  value at risk: {quantile: {level: 0.6, weights: &exposures {small: 30, large: 100}}}
  expected shortfall: {tail_mean: {level: 0.6, weights: *exposures}}
expect:
  method: analytic
  answers: {both default: 1/3, value at risk: 100, expected shortfall: 125}
  rtol: 0.001
