"""Writes a verified file for one runtime, with a record of how to use it."""
