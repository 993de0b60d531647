"""A file that was made from a .tflite model, matched with that model and traced against it."""
