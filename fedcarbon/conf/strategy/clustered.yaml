_target_: fedcarbon.strategies.clustered.Clustered
