_target_: sklearn.ensemble.RandomForestRegressor
title: Random forest
holds_rows: true
max_features: 0.5
space:
  max_features: {low: 0.2, high: 1.0}
  min_samples_leaf: {low: 1, high: 8, log: true}
