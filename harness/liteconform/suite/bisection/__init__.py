"""Finds the release of a runtime at which a verdict changed."""
