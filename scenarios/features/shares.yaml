name: Columns known only as shares
description: The columns stand as 3 to 2, and the rows set the total.
constraints:
  - row_sum: {equals: {north: 31, south: 20}}
  - col_sum: {proportional_to: {own: 30, rent: 20}}
expect:
  values: [[18.6, 12.4], [12, 8]]
