"""What any layer may use: field types, limits, refusals, settings and logs."""
