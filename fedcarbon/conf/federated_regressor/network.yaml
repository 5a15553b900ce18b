_target_: fedcarbon.drivers.federated.network.FederatedNetwork
stands_for: [fedcarbon.drivers.regressors.neural.NeuralRegressor]
