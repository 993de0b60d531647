"""Intervals, rounding and quantisation. It knows no operator."""
