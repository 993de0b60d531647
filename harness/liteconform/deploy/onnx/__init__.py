"""Writes a .tflite model as ONNX, for `convert`. The suite doesn't use it, and goes on testing tf2onnx."""
