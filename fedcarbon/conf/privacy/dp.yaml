_target_: fedcarbon.privacy.settings.DP
