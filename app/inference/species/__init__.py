"""Models of species checklists."""
