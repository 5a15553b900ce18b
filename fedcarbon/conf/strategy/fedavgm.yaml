_target_: fedcarbon.strategies.fedavgm.FedAvgM
