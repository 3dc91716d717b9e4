"""Finding the images that a table names."""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from glyphmatch.data.parts import part_named
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import IMAGE_SUFFIXES


class ImageFinder:
    """Looks beside the table, in the working folder, and in the folders beside the table."""

    def __init__(self, table: Path) -> None:
        self._table = table

    def find(self, name: str) -> Path:
        """`name` may have Windows' slashes, and may lack its extension."""
        found = self.candidates(name)
        if not found:
            raise GlyphmatchError(
                f"There is no image {name!r} beside {self._table} or in the working folder."
            )
        if len(found) > 1:
            raise GlyphmatchError(f"{name!r} could be {found[0]} or {found[1]}; give its path.")
        return found[0]

    def candidates(self, name: str) -> list[Path]:
        portable = name.replace("\\", "/")
        for path in (self._table.parent / portable, Path(portable)):
            if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an overlong name.)
                return [path]
        found = self._nearby.get(portable.casefold(), [])
        part = part_named(self._table.name)
        return [path for path in found if part_named(path.parent.name) == part] or found

    @cached_property
    def _nearby(self) -> dict[str, list[Path]]:
        folder, by_name = self._table.parent, defaultdict(list)
        for path in sorted([*folder.glob("[!.]*"), *folder.glob("[!.]*/[!.]*")]):
            if path.suffix.lower() in IMAGE_SUFFIXES:
                inside = path.relative_to(folder)
                names = (path.name, path.stem, inside.as_posix(), inside.with_suffix("").as_posix())
                for name in set(map(str.casefold, names)):
                    by_name[name].append(path)
        return by_name
