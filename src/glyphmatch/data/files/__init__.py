"""Users' labelled images, in the forms that docs/training.md lists."""

from glyphmatch.data.files.choice import read_labelled, read_parts
from glyphmatch.data.files.stored import SAMPLE_SHEET_SUFFIX

__all__ = ["SAMPLE_SHEET_SUFFIX", "read_labelled", "read_parts"]
