title: Error against epsilon
purpose: >-
  FedAvg under differential privacy for all of one site's values. The server adds the noise, or in the cases that end in
  _site each site does. The reference is local, and open is federation without privacy. The noise differs in every run.
cells:
  open: {}
  epsilon_1: {privacy: {name: dp, epsilon: 1}}
  epsilon_4: {privacy: {name: dp, epsilon: 4}}
  epsilon_8: {privacy: {name: dp, epsilon: 8}}
  epsilon_16: {privacy: {name: dp, epsilon: 16}}
  epsilon_32: {privacy: {name: dp, epsilon: 32}}
  epsilon_128: {privacy: {name: dp, epsilon: 128}}
against: privacy.epsilon
network: false
seeds: [0, 1, 2]
cases:
  global: {dataset: global, settings: {privacy: {noise: server}}}
  global_site: {dataset: global, settings: {privacy: {noise: site}}}
  newcomers: {dataset: newcomers, settings: {privacy: {noise: server}}}
  newcomers_site: {dataset: newcomers, settings: {privacy: {noise: site}}}
  other: {}
