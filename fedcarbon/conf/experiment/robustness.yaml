title: Three faulty sites
purpose: >-
  Three sites spoil every update, at ten times its size. The network's correction is added whole and there are no trees,
  so nothing hides a ruined network. The reference, clean, is FedAvg without faults; the case called none gives each
  strategy's own error without them.
settings:
  model: {blend: false, head: none}
  conditions: {faulty: 3}
strategies:
  [fedavg, median, {name: trimmed_mean, faulty: 3}, {name: krum, faulty: 3}, {name: multi_krum, faulty: 3},
   {name: bulyan, faulty: 3}]
cells:
  clean: {conditions: {faulty: 0}}
reference: clean
network: false
seeds: [0, 1, 2]
cases:
  none: {settings: {conditions: {faulty: 0}}}
  noise: {settings: {conditions: {fault: noise}}}
  flip: {settings: {conditions: {fault: flip}}}
  scale: {settings: {conditions: {fault: scale}}}
