_target_: fedcarbon.models.baselines.Naive
seasonal: true
