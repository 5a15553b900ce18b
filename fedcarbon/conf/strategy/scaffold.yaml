_target_: fedcarbon.strategies.scaffold.Scaffold
