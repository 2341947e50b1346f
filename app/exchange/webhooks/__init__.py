"""Posting changes to apps."""
