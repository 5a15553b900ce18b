_target_: sklearn.ensemble.AdaBoostRegressor
title: AdaBoost
holds_rows: true
space:
  n_estimators: {low: 25, high: 200, log: true}
  learning_rate: {low: 0.03, high: 2.0, log: true}
