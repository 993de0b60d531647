"""The harness's side of a runtime: naming it, installing it, and running models in its workers."""
