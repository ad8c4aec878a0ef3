name: A population from two census tables
description: >
  For a demographer: age by sex and age by tenure are published, but not all three together. Within each age,
  sex and tenure are then independent: a cell is its two published counts over the total of that age.
axes:
  age: [young, old]
  sex: [female, male]
  tenure: [own, rent]
constraints:
  - margin: {axes: [age, sex], equals: {file: data/census.csv}}
  - margin:
      axes: [age, tenure]
      equals:
        young: {own: 25, rent: 75}
        old: {own: 40, rent: 10}
expect:
  rule: decomposable
  values:
    young: {female: {own: 10, rent: 30}, male: {own: 15, rent: 45}}
    old: {female: {own: 24, rent: 6}, male: {own: 16, rent: 4}}
