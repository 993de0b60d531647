"""Reports, all made from the results model."""
