_target_: sklearn.tree.DecisionTreeRegressor
title: Decision tree
holds_rows: true
space:
  max_depth: {low: 2, high: 24}
  min_samples_leaf: {low: 1, high: 16, log: true}
