"""Drawing plots. Each function takes the axes to draw on, and plain data."""
