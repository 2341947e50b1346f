"""Stored observations of every kind, their scores and their flags."""
