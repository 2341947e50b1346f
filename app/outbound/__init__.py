"""Exports and webhooks out."""
