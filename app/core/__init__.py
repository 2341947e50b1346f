"""What every kind of program shares."""
