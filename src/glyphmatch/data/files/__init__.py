"""Users' labelled images, in the forms that docs/data.md lists."""

from glyphmatch.data.files.reader import read_labelled, read_parts, read_test
from glyphmatch.data.files.stored import SAMPLE_SHEET_SUFFIX, ReadOptions

__all__ = ["SAMPLE_SHEET_SUFFIX", "ReadOptions", "read_labelled", "read_parts", "read_test"]
