"""Generates SSD models and their inputs. All randomness is RandomState's, whose streams NumPy keeps fixed."""
