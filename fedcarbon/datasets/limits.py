"""Sizes beyond any real use, at which reading stops before it takes the machine's memory."""

MAX_SITES = 20_000
MAX_STEPS = 5_000_000  # in one site's calendar: 142 years of quarter hours
MAX_CELLS = 200_000_000  # in one table, and in all sites' calendars together
MAX_YEARS = 150  # spanned by data finer than annual
