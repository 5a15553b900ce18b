_target_: fedcarbon.privacy.settings.SecAggDP
