_target_: fedcarbon.drivers.regressors.random_features.RandomFeatures
title: Kernel ridge on random features
default_rows: 2000
space:
  waves: {low: 30, high: 1000, log: true}
