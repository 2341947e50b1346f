"""Telling apps of changes, in the Standard Webhooks form."""
