"""Stored observations, their scores and their flags."""
