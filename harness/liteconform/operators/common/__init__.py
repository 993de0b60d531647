"""What entries are made of. Nothing here names an operator."""
