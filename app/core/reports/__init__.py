"""What is read across subjects: the overview, observers' records and the change feed."""
