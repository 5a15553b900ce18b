_target_: fedcarbon.models.trends.Drift
