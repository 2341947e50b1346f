"""Erasing a person from a program."""
