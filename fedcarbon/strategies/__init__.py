"""One file a strategy: its server rule and its client rule, as maths on flat weight vectors."""
