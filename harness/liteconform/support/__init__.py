"""Plumbing that every layer uses: files, typed keys and the limits on input."""
