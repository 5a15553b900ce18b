_target_: fedcarbon.strategies.bulyan.Bulyan
