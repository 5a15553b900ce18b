# The same provinces, of which the six that are scored start on 2021-10-01.
defaults: {test_start: 2022-01-01, data: {country: CN}}
scored: [Anhui, Guangxi, Hubei, Jilin, Shandong, Xinjiang]
