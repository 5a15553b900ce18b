"""Files, frames and built-in sources, turned into one regular series for each site."""
