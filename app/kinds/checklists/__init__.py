"""Programs whose observations are species on a list."""
