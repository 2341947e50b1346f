"""Simulated checklists and surveys, for benchmarks and tests."""
