"""Clean tables to records: which column is what, and what its times and units mean."""
