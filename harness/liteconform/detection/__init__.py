"""All that is particular to TFLite_Detection_PostProcess: building it, its reference and its comparator."""
