"""liteconform under pytest."""
