# Traffic between four cities, from the capacity of their routers and a few measurements.
name: Backbone traffic
axes:
  origin: &cities [Oslo, Bergen, Narvik, Alta]
  destination: *cities
constraints:
  - row_sum: {at_most: [40, 20, 30, 12], name: router capacity}
  - col_sum: {equals: {Oslo: 25}}
  - cell: {at: [Oslo, Bergen], equals: 5}
  - symmetric
expect:                     # optional: makes the scenario a regression test
  cells: [{at: [Oslo, Bergen], value: 5}]
