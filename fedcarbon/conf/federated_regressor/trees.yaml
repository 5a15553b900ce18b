_target_: fedcarbon.drivers.federated.trees.FederatedTrees
stands_for: [xgboost.XGBRegressor]
