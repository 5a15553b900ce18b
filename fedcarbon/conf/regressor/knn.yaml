_target_: sklearn.neighbors.KNeighborsRegressor
title: k-nearest neighbours
holds_rows: true
n_neighbors: 5
weights: distance
space:
  n_neighbors: {low: 1, high: 10}
  weights: [uniform, distance]
