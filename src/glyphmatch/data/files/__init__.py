"""Users' labelled images, in the forms that docs/training.md lists."""

from glyphmatch.data.files.choice import read_labelled, read_parts

__all__ = ["read_labelled", "read_parts"]
