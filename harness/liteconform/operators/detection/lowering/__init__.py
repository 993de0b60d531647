"""The operator in builtin ones. docs/fix.md says how each form works."""
