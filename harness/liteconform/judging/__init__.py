"""Collects evidence from a runtime, a converted file or captured outputs, and decides on a verdict."""
