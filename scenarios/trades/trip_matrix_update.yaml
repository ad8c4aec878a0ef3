name: Trip matrix update
description: >
  For a transport planner: last year's trips, scaled to this year's trip ends. The trip ends were made by
  scaling the rows by (1, 2, 1.5) and the columns by (2, 1, 1), so the answer is that table.
prior: {file: data/trips.csv}
constraints:
  - row_sum: {equals: {file: data/trip_ends.csv, column: produced}, name: trips produced}
  - col_sum: {equals: {file: data/trip_ends.csv, column: attracted}, name: trips attracted}
expect:
  values:
    Centre: {Centre: 20, Harbour: 20, Hills: 30}
    Harbour: {Centre: 80, Harbour: 20, Hills: 20}
    Hills: {Centre: 30, Harbour: 45, Hills: 30}
