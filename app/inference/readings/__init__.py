"""Models of numeric readings."""
