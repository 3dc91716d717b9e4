"""CSV files with one image to a row."""
