title: The federated hybrid, beside its published figures
purpose: >-
  Each region before federation (local) and after it (fedavg), with 5, 9 and 14 clients, on the two windows of Qammar et
  al. (arXiv 2606.22618). Their lead, rounds and choice of clients are not known to us, so the comparison is indicative.
  The published figures are over all 14 regions.
strategies: [fedavg]
before_after: [local, fedavg]
published:
  r2: [0.50, 0.73, 0.97]
  rmse: [0.06, 1.21, 2.35]
  mape: [1.5, 6.5, 11.3]
cases:
  clients_5_to_2024_08:
    dataset: global
    sites: &five [China, EU27 & UK, India, Russia, United States]
    settings: &short {test_end: 2024-08}
  clients_9_to_2024_08:
    dataset: global
    sites: &nine [Brazil, China, EU27 & UK, Germany, India, Japan, Russia, United Kingdom, United States]
    settings: *short
  clients_14_to_2024_08: {dataset: global, settings: *short}
  clients_5_to_2025_03: {dataset: global, sites: *five, settings: &long {test_end: 2025-03}}
  clients_9_to_2025_03: {dataset: global, sites: *nine, settings: *long}
  clients_14_to_2025_03: {dataset: global, settings: *long}
