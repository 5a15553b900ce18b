title: What each part of the hybrid adds
purpose: Each contender is the full model with one part switched off, and all the rest fitted again.
cells:
  full: {}
  no_arima: {model: {arima: false}}
  no_garch: {model: {garch: false}}
  no_lstm: {model: {lstm: false}}
  no_trees: {model: {head: none}}
  local_trees: {model: {head: local}}
  federated_trees: {model: {head: federated}}
  no_pooling: {model: {pool: false}}
  no_blend: {model: {blend: false}}
  statistical_only: {model: {lstm: false, head: none}}
reference: full
network: false
seeds: [0, 1, 2]
cases:
  global: {dataset: global}
  china: {dataset: china}
  newcomers: {dataset: newcomers}
  other: {}
