"""Programs, their lock, and the record of their changes."""
