"""All that differs between kinds of program."""
