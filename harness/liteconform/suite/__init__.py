"""Where cases come from: TOML files, users' own models and inputs, and exported folders."""
