"""The statistics: arrays in, arrays out. No HTTP, SQL or clock."""
