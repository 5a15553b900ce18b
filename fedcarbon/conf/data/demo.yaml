source: demo
path: null
