_target_: fedcarbon.models.hybrid.model.Hybrid
