# Carbon Monitor: 14 regions.
defaults: {test_start: 2024-01-01}
