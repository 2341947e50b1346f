"""Data in and out, other than by the API's own calls."""
