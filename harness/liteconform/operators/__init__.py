"""The registry, and an entry for each operator. Any entry in a module of this package is found by itself."""
