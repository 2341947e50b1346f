"""Observers, their characteristics and their profiles."""
