"""Exact k-NN baselines, and OCR from hand-filled sheets to spreadsheets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from glyphmatch.errors import GlyphmatchError

if TYPE_CHECKING:
    from glyphmatch.data.files import read_labelled as read_labelled
    from glyphmatch.data.labelled import LabelledImages as LabelledImages
    from glyphmatch.data.named import load_dataset as load_dataset
    from glyphmatch.models.accurate import AccurateClassifier as AccurateClassifier
    from glyphmatch.models.base import Decision as Decision
    from glyphmatch.models.knn import KNeighborsClassifier as KNeighborsClassifier
    from glyphmatch.models.knn import KNNClassifier as KNNClassifier
    from glyphmatch.models.ntuple import NTupleClassifier as NTupleClassifier
    from glyphmatch.models.svm import SVMClassifier as SVMClassifier
    from glyphmatch.reading.model import ReaderModel as ReaderModel
    from glyphmatch.reading.reader import Reader as Reader
    from glyphmatch.reading.reader import read as read
    from glyphmatch.reading.results import Character as Character
    from glyphmatch.reading.results import Document as Document
    from glyphmatch.reading.results import Line as Line
    from glyphmatch.reading.results import Page as Page
    from glyphmatch.reading.results import Table as Table
    from glyphmatch.reading.results import Word as Word
    from glyphmatch.saving import load as load
    from glyphmatch.saving import save as save
    from glyphmatch.search.index import Index as Index
    from glyphmatch.training.run import train as train

# Imported on first use, so that `glyphmatch --help` does not wait for torch.
_EXPORTS = {
    "data.files": ["read_labelled"],
    "data.labelled": ["LabelledImages"],
    "data.named": ["load_dataset"],
    "models.accurate": ["AccurateClassifier"],
    "models.base": ["Decision"],
    "models.knn": ["KNeighborsClassifier", "KNNClassifier"],
    "models.ntuple": ["NTupleClassifier"],
    "models.svm": ["SVMClassifier"],
    "reading.model": ["ReaderModel"],
    "reading.reader": ["Reader", "read"],
    "reading.results": ["Character", "Document", "Line", "Page", "Table", "Word"],
    "saving": ["load", "save"],
    "search.index": ["Index"],
    "training.run": ["train"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = ["GlyphmatchError"]
__all__ += list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("glyphmatch")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'glyphmatch' has no attribute {name!r}")
    return getattr(import_module(f"glyphmatch.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
