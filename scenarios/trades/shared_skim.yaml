name: Two purposes that share a skim
description: >
  For a transport planner: a short trip costs 2 and a long one 6. The total costs make a quarter of the work trips
  long, and a tenth of the shopping trips. Each purpose gets its own β, and exp(4β) is 3 and 9.
axes:
  purpose: [work, shop]
  origin: &zones [East, West]
  destination: *zones
constraints:
  - margin: {axes: [purpose, origin], equals: &ends {values: {work: 50, shop: 20}, axes: [purpose]}}
  - margin: {axes: [purpose, destination], equals: *ends}
  - dot:
      name: cost
      weights: {file: data/cost.csv, axes: [origin, destination]}
      over: [origin, destination]
      equals: {work: 300, shop: 96}
expect:
  values: [[[37.5, 12.5], [12.5, 37.5]], [[18, 2], [2, 18]]]
  multipliers: {cost: {work: 0.27465307, shop: 0.54930614}}
