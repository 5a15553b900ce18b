_target_: fedcarbon.strategies.fedprox.FedProx
