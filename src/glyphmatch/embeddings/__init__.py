"""Images to uint8 rows."""
