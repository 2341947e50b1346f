"""Programs whose observations are numbers."""
