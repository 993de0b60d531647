"""A folder that shows one fault to a maintainer who has nothing of liteconform."""
