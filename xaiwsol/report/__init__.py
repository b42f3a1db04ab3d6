"""Results as tables, records and pictures."""
