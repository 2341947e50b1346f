"""What happened to a program, in order: the source of the change feed and of webhooks."""
