"""Keys, roles and the record of admins' actions."""
