"""The `analyze` commands' results, tables and plots."""
