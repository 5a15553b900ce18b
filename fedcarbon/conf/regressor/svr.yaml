_target_: sklearn.svm.SVR
title: Support vector regression
holds_rows: true
most_rows: 50000
C: 3.0
epsilon: 0.05
space:
  C: {low: 0.1, high: 300.0, log: true}
  gamma: {low: 0.001, high: 1.0, log: true}
  epsilon: {low: 0.005, high: 0.2, log: true}
