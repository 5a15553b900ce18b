_target_: fedcarbon.strategies.fedper.FedPer
