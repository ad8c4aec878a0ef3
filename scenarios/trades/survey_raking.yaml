name: Survey raking
description: >
  For a survey statistician: design weights, raked to the population by region and by age. The totals were made
  with the factors North 2, South 3, young 1 and old 2, so each weight is scaled by two of them.
axes: [record]
prior: {file: data/sample.csv, column: weight}
constraints:
  - cells: {grouped: {record: {file: data/sample.csv, column: region}}, equals: {file: data/regions.csv}}
  - cells: {grouped: {record: {file: data/sample.csv, column: age}}, equals: {young: 110, old: 180}}
  - cells: {between: [{of: prior, times: 0.5}, {of: prior, times: 8}], name: weight limits}
expect:
  values: {r1: 20, r2: 40, r3: 80, r4: 30, r5: 60, r6: 60}
