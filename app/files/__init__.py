"""Reading tables, as people save them, into typed cells."""
