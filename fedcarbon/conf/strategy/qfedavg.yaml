_target_: fedcarbon.strategies.qfedavg.QFedAvg
