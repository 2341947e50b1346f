"""`adaptive`, the default method, which learns what the published model assumes."""
