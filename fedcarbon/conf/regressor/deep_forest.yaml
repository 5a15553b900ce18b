_target_: fedcarbon.drivers.regressors.deep_forest.DeepForest
title: Deep Forest
holds_rows: true
most_rows: 200000
space:
  forests: [1, 2]
  max_features: {low: 0.2, high: 1.0}
  min_samples_leaf: {low: 1, high: 8, log: true}
