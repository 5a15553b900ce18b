_target_: fedcarbon.strategies.feddyn.FedDyn
