name: Hours that share a routing matrix
description: >
  For a network engineer: one prior and one routing matrix serve every hour. A flow is its prior times a factor for
  each link that it crosses. The loads were made with the factors (2, 2) in the morning and (3, 1) in the evening.
axes:
  hour: [morning, evening]
  origin: [A, B]
  destination: [B, C]
prior: {values: [[26, 13], [0, 26]], axes: [origin, destination]}
constraints:
  - linear:
      name: link loads
      matrix: {file: data/routing.csv}
      over: [origin, destination]
      equals:
        morning: {A-B: 104, B-C: 104}
        evening: {A-B: 117, B-C: 65}
expect:
  values: [[[52, 52], [0, 52]], [[78, 39], [0, 26]]]
