_target_: fedcarbon.strategies.fedavg.FedAvg
