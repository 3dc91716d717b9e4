import json
from io import BytesIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from strokes import symbols

from glyphmatch import GlyphmatchError
from glyphmatch.data.files import read_labelled, read_parts, read_test

IMAGES, LETTERS = symbols(side=12)
ROWS = IMAGES.reshape(9, -1)


def png(image):
    Image.fromarray(image).save(file := BytesIO(), "PNG")
    return file.getvalue()


FILES = [{"bytes": png(image), "path": None} for image in IMAGES]


def assert_holds(data):
    assert data.labels.tolist() == LETTERS.tolist()
    np.testing.assert_array_equal(data.images, IMAGES)


@pytest.mark.parametrize(
    "columns",
    [
        {"image": FILES},
        {"image": [png(image) for image in IMAGES]},
        {"pixels": ROWS.tolist()},
        {"pixels": IMAGES.tolist()},
        {f"pixel{n}": column for n, column in enumerate(ROWS.T)},
    ],
)
def test_ways_of_storing_images(tmp_path, columns):
    pq.write_table(pa.table(columns | {"label": LETTERS}), tmp_path / "data.parquet")
    assert_holds(read_labelled(tmp_path / "data.parquet"))


def test_a_hugging_face_repository_with_shards_class_names_and_withheld_labels(tmp_path):
    info = {"info": {"features": {"label": {"names": list("LVZ")}}}}
    table = pa.table({"image": FILES, "label": [0, 1, 2] * 3})
    table = table.replace_schema_metadata({"huggingface": json.dumps(info)})
    (data := tmp_path / "data").mkdir()
    (tmp_path / "README.md").write_text("Letters")
    pq.write_table(table[:4], data / "train-00000-of-00002.parquet")
    pq.write_table(table[4:], data / "train-00001-of-00002.parquet")
    withheld = pa.table({"image": FILES[:2], "label": [-1, -1]})
    pq.write_table(withheld, data / "test-00000-of-00001.parquet")
    (train,) = read_parts(tmp_path)
    assert_holds(train)
    assert read_test(tmp_path).names == ["1", "2"]


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (FILES[:2], [1, None], "Image 2 has no label"),
        ([FILES[0], {"bytes": b"\x89PNG"}], [1, 2], "Image 2 is not an image"),
        ([FILES[0], {"path": "a.png"}], [1, 2], "only its path"),
        ([[0] * 4, [0] * 9], [1, 2], "differ in size"),
    ],
)
def test_refusals(tmp_path, images, labels, message):
    pq.write_table(pa.table({"image": images, "label": labels}), path := tmp_path / "a.parquet")
    with pytest.raises(GlyphmatchError, match=message):
        read_labelled(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(GlyphmatchError, match="damaged"):
        read_labelled(path)
