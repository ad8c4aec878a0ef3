name: Trip-length bands
description: >
  Each band's share of the 100 trips is spread evenly over its cells. No trip is 10 to 20 minutes long, so that
  band needs no share.
axes: [2, 3]
constraints:
  - total: {equals: 100}
  - cells:
      grouped: {by: {values: [[2, 5, 25], [7, 4, 9.5]], bins: [0, 5, 10, 20]}}
      proportional_to: {0: 50, 5: 45, 20: 5}
expect:
  values: [[25, 15, 5], [15, 25, 15]]
