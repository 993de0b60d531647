"""Known deviations: faults that are already understood, so that CI is red only on news."""
