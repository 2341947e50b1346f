"""Keys, apps, sessions, and the record of admins' actions."""
