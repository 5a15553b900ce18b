_target_: fedcarbon.strategies.fedbn.FedBN
