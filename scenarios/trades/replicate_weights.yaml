name: Replicate weights
description: >
  For a survey statistician: the full-sample weights and two replicates are raked to one set of targets. The four
  records form a table of sex by cars, and raking keeps its odds ratio, which is 1, 5 and 1/5. With the margins
  (60, 60) and (40, 80), a first cell of 20, 30 or 10 gives those ratios.
axes: [record, replicate]
prior: {file: data/replicates.csv}
constraints:
  - cells:
      name: sex
      grouped: {record: {file: data/respondents.csv, column: sex}}
      equals: {values: {female: 60, male: 60}, axes: [sex]}
  - dot: {name: cars, weights: {file: data/respondents.csv, column: cars}, over: record, equals: 80}
expect:
  values: [[20, 30, 10], [40, 30, 50], [20, 10, 30], [40, 50, 30]]
