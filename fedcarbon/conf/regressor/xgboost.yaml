_target_: xgboost.XGBRegressor
title: XGBoost
holds_rows: true
default_rows: .inf
as_default: {min_child_weight: 10, learning_rate: 0.1, n_estimators: 150}  # no leaf describes one row
n_jobs: 1
space:
  n_estimators: {low: 50, high: 400, log: true}
  learning_rate: {low: 0.02, high: 0.4, log: true}
  max_depth: {low: 2, high: 9}
  subsample: {low: 0.5, high: 1.0}
