_target_: fedcarbon.strategies.fedyogi.FedYogi
