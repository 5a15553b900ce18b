_target_: fedcarbon.privacy.settings.Privacy
