"""All that is particular to RESHAPE: building it, its reference and its comparator."""
