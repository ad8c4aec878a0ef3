name: Shares within each region, one of them not known
description: >
  In each region, three agree for each one who disagrees, and nothing is known of the undecided. The prior is then
  scaled by f, 1 / f³ and 1, times a factor for the region. It was made from the answer with f = 2 and f = 1/2.
axes:
  region: [north, south]
  answer: [agree, disagree, undecided]
prior: [[30, 160, 20], [30, 0.625, 20]]
constraints:
  - row_sum: {equals: [100, 80]}
  - cells:
      proportional_to: {values: {agree: 3, disagree: 1, undecided: null}, axes: [answer]}
      within: region
expect:
  values: [[60, 20, 20], [30, 10, 40]]
