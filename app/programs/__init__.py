"""Programs and their settings."""
