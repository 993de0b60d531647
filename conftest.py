"""Turns on liteconform's plugin, which has the shared `ssd_model` and `runtime` fixtures, and pytest's own test bed."""

pytest_plugins = ["liteconform.pytest_plugin", "pytester"]
