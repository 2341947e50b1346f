"""Real parts for tests: PostgreSQL clusters, server processes and a client."""
