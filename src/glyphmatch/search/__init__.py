"""Exact k nearest uint8 rows. Knows nothing of images or labels."""
