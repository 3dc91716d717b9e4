"""A photo to lines of characters, then to text."""
