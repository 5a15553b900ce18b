title: Aggregation strategies
purpose: >-
  A small plain network, where nothing hides what a strategy does to it, and every strategy at its defaults. The cases
  are few rounds of SGD, young sites of unequal age, two sites that lie, and slow sites on thin lines.
settings: {model: mlp, rounds: 6}
strategies:
  [fedavg, fedavgm, fedprox, fedadam, fedyogi, fedadagrad, fednova, scaffold, feddyn, qfedavg,
   median, trimmed_mean, krum, multi_krum, bulyan, fedper, ditto]
cells:
  clustered: {strategy: {name: clustered, warm_up: 2}}
  fine-tuned: {strategy: {finetune: 2}}
  4 bits: {compression: {bits: 4}}
  top 5%: {compression: {top: 0.05}}
  top 5%, no feedback: {compression: {top: 0.05, feedback: false}}
  # These three get as many updates in all as the others.
  a third of the sites: {participation: 0.33, rounds: 18}
  power_of_choice: {strategy: power_of_choice, participation: 0.33, rounds: 18}
  fedbuff: {strategy: fedbuff, rounds: 18}
seeds: [0, 1, 2]
cases:
  few_rounds:
    defaults: &sgd {partition: {steps: 1000}, client: {optimizer: sgd, lr: 0.1}}
    only: &rules
      [fedavg, fedavgm, fedprox, fedadam, fedyogi, fedadagrad, fednova, scaffold, feddyn, qfedavg,
       median, fedper, ditto, clustered, fine-tuned]
  traffic:
    defaults: *sgd
    only: [fedavg, 4 bits, top 5%, "top 5%, no feedback", a third of the sites, power_of_choice, fedbuff]
  young:
    defaults: &young {partition: {steps: 200, spread: 10}}
    only: *rules
  attack:
    defaults: *young
    settings: {conditions: {faulty: 2, fault: flip}}
    only: [fedavg, median, trimmed_mean, krum, multi_krum, bulyan, ditto, 4 bits]
