_target_: fedcarbon.models.baselines.Naive
