title: Error against epsilon
purpose: >-
  FedAvg under differential privacy for all of one site's values, with the noise added by the server or by each site.
  The error should lie between that of open, which has no privacy, and that of local. The noise differs in every run.
cells:
  open: {}
  server_1: {privacy: {name: dp, noise: server, epsilon: 1}}
  server_4: {privacy: {name: dp, noise: server, epsilon: 4}}
  server_8: {privacy: {name: dp, noise: server, epsilon: 8}}
  server_16: {privacy: {name: dp, noise: server, epsilon: 16}}
  server_32: {privacy: {name: dp, noise: server, epsilon: 32}}
  server_128: {privacy: {name: dp, noise: server, epsilon: 128}}
  site_1: {privacy: {name: dp, noise: site, epsilon: 1}}
  site_32: {privacy: {name: dp, noise: site, epsilon: 32}}
  site_128: {privacy: {name: dp, noise: site, epsilon: 128}}
against: privacy.epsilon
network: false
seeds: [0, 1, 2]
cases:
  global: {dataset: global}
  newcomers: {dataset: newcomers}
  other: {}
