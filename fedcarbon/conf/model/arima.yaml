_target_: fedcarbon.models.baselines.CalendarArima
