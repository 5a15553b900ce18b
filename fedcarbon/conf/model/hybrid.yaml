_target_: fedcarbon.models.hybrid.settings.Hybrid
