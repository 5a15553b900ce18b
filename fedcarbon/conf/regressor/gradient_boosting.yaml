_target_: sklearn.ensemble.GradientBoostingRegressor
title: Gradient boosting
holds_rows: true
space:
  learning_rate: {low: 0.02, high: 0.4, log: true}
  max_depth: {low: 2, high: 7}
  subsample: {low: 0.5, high: 1.0}
