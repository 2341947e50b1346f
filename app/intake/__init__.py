"""Files and form servers in."""
