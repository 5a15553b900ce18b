_target_: fedcarbon.drivers.regressors.lssvm.Lssvm
title: Least-squares SVM
holds_rows: true
most_rows: 8000
space:
  c: {low: 0.1, high: 10000.0, log: true}
  gamma: {low: 0.003, high: 3.0, log: true}
