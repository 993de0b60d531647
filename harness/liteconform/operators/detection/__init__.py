"""TFLite_Detection_PostProcess. This package is the only one that knows about boxes."""

from liteconform.operators.detection.entry import Detection

DETECTION = Detection()
