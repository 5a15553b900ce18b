_target_: fedcarbon.strategies.trimmed_mean.TrimmedMean
