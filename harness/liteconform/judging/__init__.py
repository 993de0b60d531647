"""From a case and what a runtime made of it to a verdict."""
