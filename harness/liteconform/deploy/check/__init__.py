"""Judges a user's own model, and shows what a fault costs."""
