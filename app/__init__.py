"""fieldcheck: checks citizen-science observations as they arrive."""
