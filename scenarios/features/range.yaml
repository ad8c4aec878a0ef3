name: How much the data pins down
description: >
  Two links each carry 6, and the flow AC crosses both. It could be anything from 0 to 6, and the total from 6
  to 12. The likeliest total is 6 + 3√2.
axes:
  flow: [AB, AC, BC]
constraints:
  - linear:
      matrix: {first link: [1, 1, 0], second link: [0, 1, 1]}
      equals: 6
questions:
  each flow: {range: cells}
  all traffic: {range: total}
expect:
  values: [4.2426407, 1.7573593, 4.2426407]
  answers:
    each flow: {low: [0, 0, 0], high: [6, 6, 6]}
    all traffic: {low: 6, high: 12}
