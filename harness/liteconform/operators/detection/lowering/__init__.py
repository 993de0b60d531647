"""The operator in builtin ones."""
