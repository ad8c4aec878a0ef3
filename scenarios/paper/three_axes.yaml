name: Three axes
description: >
  Symmetric traffic of two kinds, with none from a node to itself. The kinds share no constraint, so each has
  its own form a[i] × a[j]. The sums were made from a = (1, 2, 3, 4) for voice and (2, 2, 1, 3) for data.
axes:
  from: &nodes [A, B, C, D]
  to: *nodes
  kind: [voice, data]
constraints:
  - margin:
      axes: [kind, from]
      equals:
        voice: [9, 16, 21, 24]
        data: [12, 12, 7, 15]
  - diagonal: {equals: 0}
  - symmetric
expect:
  rule: fixed_diagonal
  values:
    axes: [kind, from, to]
    values:
      voice: [[0, 2, 3, 4], [2, 0, 6, 8], [3, 6, 0, 12], [4, 8, 12, 0]]
      data: [[0, 4, 2, 6], [4, 0, 2, 6], [2, 2, 0, 3], [6, 6, 3, 0]]
