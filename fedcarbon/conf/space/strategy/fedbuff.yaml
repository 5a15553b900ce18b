server_rate: {low: 0.2, high: 3.0, log: true}
