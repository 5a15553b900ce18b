_target_: fedcarbon.strategies.fedadagrad.FedAdagrad
