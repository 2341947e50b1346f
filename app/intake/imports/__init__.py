"""Importing files: the run, its record, and what can be done with it afterwards."""
