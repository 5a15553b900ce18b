_target_: fedcarbon.strategies.ditto.Ditto
