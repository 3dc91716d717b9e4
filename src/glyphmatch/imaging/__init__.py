"""Images as uint8 pixels."""
