_target_: fedcarbon.privacy.settings.SecAgg
