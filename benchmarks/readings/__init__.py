"""How well the methods for readings find errors and true values, beside their peers."""
