"""Making a program's models, from its starter on."""
