"""Finished shots, what an edit changes in them, and their files."""
