_target_: fedcarbon.strategies.median.Median
