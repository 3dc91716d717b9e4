import gzip

import numpy as np
import pytest
from dataset_files import idx_bytes

from glyphmatch import GlyphmatchError
from glyphmatch.data.idx import read_idx

ARRAY = np.arange(60, dtype=np.uint8).reshape(3, 4, 5)
PLAIN = idx_bytes(ARRAY)
ZIPPED = gzip.compress(PLAIN, 0)


@pytest.mark.parametrize("content", [PLAIN, ZIPPED])
def test_content_decides_whether_a_file_is_zipped(tmp_path, content):
    (tmp_path / "file.gz").write_bytes(content)
    assert np.array_equal(read_idx(tmp_path / "file.gz"), ARRAY)


def test_wide_values_are_big_endian(tmp_path):
    (tmp_path / "file").write_bytes(b"\0\0\x0b\x01\0\0\0\x02\x01\x00\xff\xfe")
    assert read_idx(tmp_path / "file").tolist() == [256, -2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an idx file"),
        (b"<html>Not found</html>", "not an idx file"),
        (PLAIN[:6], "cut short"),
        (PLAIN[:-1], "cut short"),
        (PLAIN + b"\0", "longer than"),
        (ZIPPED[:-3], "cut short"),
        (ZIPPED[:50] + b"\xff" + ZIPPED[51:], "damaged"),
        (b"\0\0\x08\x03" + b"\xff" * 12, "limit"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(GlyphmatchError, match=f"bad .*{message}"):
        read_idx(tmp_path / "bad")
