source: carbon_monitor
path: null
