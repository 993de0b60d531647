"""What an app would show: a model's detections, against those of the original on default LiteRT."""
