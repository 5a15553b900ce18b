_target_: fedcarbon.strategies.fednova.FedNova
