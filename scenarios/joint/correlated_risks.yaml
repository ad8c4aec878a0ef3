name: Correlated risks
description: >
  For a risk analyst, who wants samples: maxent-cvx solve correlated_risks.yaml -o samples.csv. The mean loss is
  the product of the means, 6 × 2/7, plus the covariance, 0.5 × √18 × √(10/392) = 0.33881546.
joint:
  marginals:
    exposure: {gamma: {a: 2, scale: 3}}
    share lost: {beta: {a: 2, b: 5}}
  correlation: 0.5
  samples: 10000
  random_state: 1
questions:
  mean loss: {expectation: {powers: {exposure: 1, share lost: 1}}}
expect:
  answers: {mean loss: 2.05310118}
  rtol: 1e-5
