"""The default method: the chance of a real sighting against the chance of a false report."""
