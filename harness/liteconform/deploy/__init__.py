"""A user's own model: its detections, and checking, repairing and converting it."""
