"""Exact search over floats: cheap lower bounds rule out most rows, and the rest are scored."""
