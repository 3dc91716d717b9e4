"""What a folder holds: data files, a table that labels its images, or a folder for each class."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from glyphmatch.data.files.arrays import is_array_file, pair_key
from glyphmatch.data.files.image_list import ImageList, find_image_list
from glyphmatch.data.files.pictures import read_image_files
from glyphmatch.data.files.stored import SAMPLE_SHEET_SUFFIX, ReadOptions, Stored
from glyphmatch.data.parts import part_named, without_part
from glyphmatch.data.text_tables import read_head
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import IMAGE_SUFFIXES, is_image

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")

_DATA_SUFFIXES = (*TABLE_SUFFIXES, ".mat", ".parquet", ".data", ".dat")
_SYSTEM_NAMES = {"__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini"}
_NOT_CLASSES = ("images", "imgs", "img")
_NOT_DATA = re.compile(r"readme|licen[cs]e|mapping|submission|prediction", re.IGNORECASE)
_SHARD = re.compile(r"-\d+-of-\d+.*\.parquet$")

_log = logging.getLogger(__name__)


def folder_parts(root: Path, label_column: str | int | None) -> list[list[Path]]:
    """The file or folder that is the training part, then any test part; a part may be in shards.

    There are none where `root` itself is a folder of images or of classes.
    """
    entries = _entries(root)
    folders = [entry for entry in entries if entry.is_dir()]
    files = [entry for entry in entries if entry not in folders and _may_be_data(entry)]
    lists = [found for file in files if (found := _image_list(file))]
    if any(listed.label_column(label_column) is not None for listed in lists):
        tables = [_checked(listed, label_column) for listed in lists]
        if all(map(_is_training, tables)):  # Kaggle's test/ comes with no table of its own.
            tables += [folder for folder in folders if part_named(folder.name) == "test"][:1]
        return _by_part(tables, entries)
    files = [file for file in files if file not in [listed.table.path for listed in lists]]
    if parts := _part_folders(folders):
        return _by_part(parts)
    image_folders = sum(map(_holds_images, [root, *folders]))
    if image_folders:
        files = [file for file in files if format_suffix(file) != ".txt"]
    if files and image_folders < 2:
        return _by_part(files, entries)
    if image_folders:
        # Archives often unpack into a folder of their own name.
        names = (*_NOT_CLASSES, root.name.lower()) if len(folders) == 1 else _NOT_CLASSES
        return [[folder] for folder in folders if folder.name.lower() in names][:1]
    if not folders:  # A table may have any extension.
        files = [file for file in entries if not _NOT_DATA.search(file.name)]
        return _by_part(files) if files else []
    return [folders] if len(folders) == 1 else []


def _part_folders(folders: list[Path]) -> list[Path]:
    """The folders that are parts of a dataset, such as train and test; none if they are classes."""
    parts = {folder: part_named(folder.name) for folder in folders}
    if {"train", "test"} <= set(parts.values()) and all(parts.values()):
        return folders
    plain = [folder for folder in folders if parts[folder] and not without_part(folder.name)]
    # A class may be called train, but then it holds images and has other classes beside it.
    has_classes = any(parts[folder] == "train" and not _holds_images(folder) for folder in plain)
    return plain if has_classes or plain == folders else []


def read_image_folder(root: Path, options: ReadOptions) -> Stored:
    """A folder for each class, or else images without labels."""
    folders = [entry for entry in _entries(root) if entry.is_dir()]
    files = [file for folder in folders for file in _class_files(folder)]
    loose = [file for file in _entries(root) if file.suffix.lower() in IMAGE_SUFFIXES]
    if not files and loose:
        return read_image_files(loose, None, options)
    if not files:
        raise GlyphmatchError(
            f"{root} needs a folder for each class, named after it and holding its images."
        )
    for folder in sorted(set(folders) - {file.parent for file in files}):
        _log.warning("%s holds no images, so it is not a class.", folder)
    if loose:
        some = f"{loose[0]} and {len(loose) - 1:,} more" if len(loose) > 1 else loose[0]
        _log.warning("Left out %s: images outside a class's folder have no label.", some)
    return read_image_files(files, [file.parent.name for file in files], options)


def _by_part(paths: list[Path], others: Sequence[Path] = ()) -> list[list[Path]]:
    """Shards of one table count as one source, and so do the two files of a pair.

    Before a test part stands in for the training part, that is looked for among `others`.
    """
    if all(part_named(path.name) for path in paths) and not any(map(_is_training, paths)):
        paths = [*paths, *filter(_is_training, others)]
    sources: dict[str | None, dict[str, list[Path]]] = defaultdict(dict)
    for path in paths:
        part = sources[part_named(path.name)]
        if is_array_file(path):
            part.setdefault(pair_key(path), [path])
        else:
            part.setdefault(_SHARD.sub("", path.name), []).append(path)
    chosen = [list(part.values()) for part in (sources["train"] or sources[None], sources["test"])]
    for found in chosen:
        if len(found) > 1:
            raise GlyphmatchError(
                f"The data could be {found[0][0].name} or {found[1][0].name}; give one of them."
            )
    return [*chosen[0], *chosen[1]] or [paths[:1]]


def _is_training(path: Path) -> bool:
    return part_named(path.name) == "train"


def _image_list(file: Path) -> ImageList | None:
    try:
        is_table = format_suffix(file) in TABLE_SUFFIXES
        return find_image_list(file, read_head(file)) if is_table else None
    except GlyphmatchError as error:
        _log.warning("Passed over %s: %s", file, error)
        return None


def _checked(listed: ImageList, label_column: str | int | None) -> Path:
    """A table that lies in a folder may be mere notes, such as who wrote each image."""
    if listed.label_is_assumed and label_column is None:
        raise GlyphmatchError(
            f"{listed.table.path} lists the images, but no column is named label; give that file "
            "itself to use its labels, or move it away."
        )
    return listed.table.path


def _entries(folder: Path) -> list[Path]:
    """What the user put in a folder, in an order that is the same on every system."""
    return [
        entry
        for entry in sorted(folder.iterdir(), key=lambda entry: entry.name)
        if not entry.name.startswith(".")
        and not entry.name.endswith(SAMPLE_SHEET_SUFFIX)
        and entry.name.lower() not in _SYSTEM_NAMES
    ]


def format_suffix(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


def _may_be_data(file: Path) -> bool:
    is_known = format_suffix(file) in _DATA_SUFFIXES or is_array_file(file)
    return (
        is_known and file.suffix.lower() not in IMAGE_SUFFIXES and not _NOT_DATA.search(file.name)
    )


def _holds_images(folder: Path) -> bool:
    return any(entry.suffix.lower() in IMAGE_SUFFIXES for entry in _entries(folder))


def _class_files(folder: Path) -> list[Path]:
    files = []
    for entry in _entries(folder):
        if entry.is_dir():
            raise GlyphmatchError(
                f"{entry} is a folder inside a class's folder, so its label is unclear; give the "
                "folder whose own folders are the classes."
            )
        if entry.suffix.lower() in IMAGE_SUFFIXES or (entry.is_file() and is_image(entry)):
            files.append(entry)
        else:
            _log.warning("Left out %s, which is not an image.", entry)
    return files
