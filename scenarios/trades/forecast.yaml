name: A forecast from a calibrated model
description: >
  For a transport planner: the saved multipliers are the β of shared_skim.yaml, ln(3) / 4 and ln(9) / 4. A toll
  raises the cost of a long trip to 10, so short trips outnumber long ones by exp(8β), which is 9 and 81.
  Try another toll with --set long=7.
define:
  long: &long 10
axes:
  purpose: [work, shop]
  origin: &zones [East, West]
  destination: *zones
constraints:
  - margin: {axes: [purpose, origin], equals: &ends {values: {work: 50, shop: 41}, axes: [purpose]}}
  - margin: {axes: [purpose, destination], equals: *ends}
  - dot:
      name: cost
      weights: [[2, *long], [*long, 2]]
      over: [origin, destination]
      multiplier: {file: data/calibrated.json}
expect:
  values: [[[45, 5], [5, 45]], [[40.5, 0.5], [0.5, 40.5]]]
