title: The field's forecasters, on equal terms
purpose: >-
  Every model at its defaults, in each mode that it has. The rows called local and centralized are the hybrid's. The
  others read only each site's total and its calendar; Chronos-2 reads the total alone, as parts cost it six times as long.
models:
  [hybrid, mlp, lstm, bilstm, gru, elm, svr, lssvm, random_forest, ets, theta, drift, grey, seasonal_naive,
   {name: chronos, covariates: false}]
reference: hybrid/fedavg
network: false
cases:
  global: {dataset: global}
  china: {dataset: china}
  newcomers: {dataset: newcomers}
  other: {}
