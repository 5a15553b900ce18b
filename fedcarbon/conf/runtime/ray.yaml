_target_: fedcarbon.simulation.ray.settings.Ray
