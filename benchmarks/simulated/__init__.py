"""Simulated readings, checklists and surveys, for benchmarks and tests."""
