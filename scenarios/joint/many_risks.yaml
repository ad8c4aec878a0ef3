name: Many risks with one correlation
description: >
  For a risk analyst with more risks than a grid can hold. These are normal, so the sampled answer can be checked.
  Their sum has the variance 16 + 16 × 15 × 0.2 = 64, so its 99.5% quantile is 8 × 2.5758, and its mean beyond that is
  8 × 2.8919.
joint:
  marginals: [&risk norm, *risk, *risk, *risk, *risk, *risk, *risk, *risk,
              *risk, *risk, *risk, *risk, *risk, *risk, *risk, *risk]
  correlation: 0.2
  method: sampled
questions:
  value at risk: {quantile: {level: 0.995}}
  expected shortfall: {tail_mean: {level: 0.995}}
expect:
  method: sampled
  answers: {value at risk: 20.607, expected shortfall: 23.136}
  rtol: 0.01
