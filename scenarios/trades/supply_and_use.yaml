name: Supply and use tables, stacked and linked
description: >
  For a national accountant: each sector's output and purchases are known, and each product's supply must equal its
  use, though neither is known. A product's factor then multiplies its supply and divides its use. The prior was made
  from the answer with the factor 2 for goods, and 2 for the output of firms and the purchases of firms and households.
axes:
  table: [supply, use]
  product: [goods, services]
  sector: [farms, firms, households]
prior:
  - [[40, 5, 0], [10, 45, 0]]
  - [[40, 30, 50], [10, 15, 30]]
constraints:
  - cells: {name: output, sel: {table: supply}, sum: product, equals: [90, 110, 0]}
  - cells: {name: purchases, sel: {table: use}, sum: product, equals: [30, 60, 110]}
  - cells:
      name: supply equals use
      sel: {table: supply}
      sum: sector
      equals: {cells: {sel: {table: use}, sum: sector}}
expect:
  values:
    - [[80, 20, 0], [10, 90, 0]]
    - [[20, 30, 50], [10, 30, 60]]
