_target_: fedcarbon.strategies.fedadam.FedAdam
