title: Aggregation strategies
purpose: Every strategy at its defaults, with the same number of rounds.
strategies:
  [fedavg, fedavgm, fedprox, fedadam, fedyogi, fedadagrad, fednova, scaffold, qfedavg,
   median, trimmed_mean, krum, multi_krum, bulyan, fedper, ditto, clustered, {name: clustered, by: updates},
   {name: fedavg, finetune: 2}]
seeds: [0, 1, 2]
cases:
  global: {dataset: global}
  china: {dataset: china}
  newcomers: {dataset: newcomers}
  other: {}
