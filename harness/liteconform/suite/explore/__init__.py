"""Finds faults that nobody wrote a case for."""
