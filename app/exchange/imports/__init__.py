"""Importing and scoring files."""
