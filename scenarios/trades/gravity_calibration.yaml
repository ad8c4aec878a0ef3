name: Gravity model calibration
description: >
  For a transport planner: the mean trip costs 3, so a quarter of the trips are long. The multiplier of the
  cost is the gravity model's β, and exp(4β) = 37.5 / 12.5 gives β = ln(3) / 4.
axes:
  origin: &zones [East, West]
  destination: *zones
constraints:
  - row_sum: {equals: 50}
  - col_sum: {equals: 50}
  - dot: {weights: {file: data/cost.csv}, equals: {total: {times: 3}}, name: mean cost}
questions:
  beta: {multiplier: mean cost}
expect:
  values: [[37.5, 12.5], [12.5, 37.5]]
  multipliers: {mean cost: 0.27465307}
