"""Runs cases on runtimes and judges them: one at a time, or as a matrix."""
