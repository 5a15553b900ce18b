# Carbon Monitor: 31 provinces, 2019 to 2022.
defaults: {test_start: 2022-01-01, data: {country: CN}}
