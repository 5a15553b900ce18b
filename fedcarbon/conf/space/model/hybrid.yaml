# Not `pool`: it serves the newest sites, which may have no score in the validation window.
hidden: {low: 16, high: 64, log: true}
learning_rate: {low: 0.002, high: 0.03, log: true}
epochs: {low: 0.25, high: 4.0, log: true}
head: [both, federated, local, none]
