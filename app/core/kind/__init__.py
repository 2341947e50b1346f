"""What a kind of program must offer, and the types that pass to it."""
