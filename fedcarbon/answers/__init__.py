"""The answers to an analyst's questions, worked out from a forecast: targets, changes, reasons and what-ifs."""
