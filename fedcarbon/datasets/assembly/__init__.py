"""Records to one regular series for each site."""
