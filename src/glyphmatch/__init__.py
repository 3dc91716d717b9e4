"""Recognise handwritten characters by comparing them with stored examples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from glyphmatch.errors import GlyphmatchError

if TYPE_CHECKING:
    from glyphmatch.models.accurate import AccurateClassifier
    from glyphmatch.models.knn import KNNClassifier
    from glyphmatch.models.ntuple import NTupleClassifier
    from glyphmatch.models.svm import SVMClassifier
    from glyphmatch.reading.model import ReaderModel
    from glyphmatch.reading.reader import read
    from glyphmatch.saving import load, save
    from glyphmatch.search.index import Index
    from glyphmatch.training.run import train

# Imported on first use, so that `glyphmatch --help` does not wait for torch.
_MODULE_OF = {
    "AccurateClassifier": "models.accurate",
    "Index": "search.index",
    "KNNClassifier": "models.knn",
    "NTupleClassifier": "models.ntuple",
    "ReaderModel": "reading.model",
    "SVMClassifier": "models.svm",
    "load": "saving",
    "read": "reading.reader",
    "save": "saving",
    "train": "training.run",
}

__all__ = [
    "AccurateClassifier",
    "GlyphmatchError",
    "Index",
    "KNNClassifier",
    "NTupleClassifier",
    "ReaderModel",
    "SVMClassifier",
    "load",
    "read",
    "save",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'glyphmatch' has no attribute {name!r}")
    return getattr(import_module(f"glyphmatch.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
