name: Two Gaussian variables
description: >
  Larralde, "Maximum Entropy distributions of correlated variables with prespecified marginals". Gaussian
  marginals give the Gaussian: λ = −ρ / ((1 − ρ²) σ σ′), the mutual information is −ln(1 − ρ²) / 2, and both
  are below their means with probability 1/4 + arcsin(ρ) / 2π.
joint:
  marginals:
    bonds: {norm: {loc: 1, scale: 2}}
    shares: {norm: {loc: 5, scale: 3}}
  correlation: 0.6
questions:
  both below their means: {cdf: [1, 5]}
expect:
  method: analytic
  multipliers: -0.15625
  mutual_information: 0.22314355
  answers: {both below their means: 0.35241638}
  rtol: 1e-5
