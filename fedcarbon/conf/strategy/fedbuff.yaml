_target_: fedcarbon.strategies.fedbuff.FedBuff
