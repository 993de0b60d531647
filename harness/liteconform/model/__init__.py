"""Reading, writing and cutting .tflite files, whatever their operators."""
