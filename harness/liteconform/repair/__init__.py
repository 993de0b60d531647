"""Rewrites that leave a model's meaning alone, and let it run in more places."""
