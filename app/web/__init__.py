"""The pages, for reviewers and admins."""
