alpha: {low: 0.001, high: 1.0, log: true}
