_target_: fedcarbon.strategies.krum.Krum
