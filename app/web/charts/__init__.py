"""Plots and maps. Each is a function from plain data to a `Plot`."""
