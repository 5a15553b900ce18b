_target_: fedcarbon.models.trends.Theta
