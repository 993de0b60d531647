"""Writes a copy of a model that means the same and runs in more places."""
