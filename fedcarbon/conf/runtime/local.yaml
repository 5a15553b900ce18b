_target_: fedcarbon.simulation.local.Local
