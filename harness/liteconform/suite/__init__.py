"""The conformance suite: its cases, running them as a matrix, and exploring, bisecting and reproducing faults."""
