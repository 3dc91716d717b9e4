"""The models that the command line knows by name. Importing this does not import torch."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import glyphmatch
from glyphmatch.errors import check_choice

if TYPE_CHECKING:
    from glyphmatch.models.base import Classifier


@dataclass(frozen=True)
class Preset:
    classifier: str
    """The name of a class that the package exports."""
    options: dict[str, Any] = field(default_factory=dict)


MODELS = {
    "pair_match": Preset("KNNClassifier", {"metric": "match"}),
    "l1": Preset("KNNClassifier", {"metric": "l1"}),
    "l2": Preset("KNNClassifier", {"metric": "l2"}),
    "cosine": Preset("KNNClassifier", {"metric": "cosine"}),
    "svm": Preset("SVMClassifier"),
    "ntuple_memory": Preset("NTupleClassifier"),
    "accurate": Preset("AccurateClassifier"),
}

CLASSIFIERS = (*dict.fromkeys(each.classifier for each in MODELS.values()), "KNeighborsClassifier")


def classifier_class(name: str) -> "type[Classifier]":
    found: type[Classifier] = getattr(glyphmatch, check_choice("classifier", name, CLASSIFIERS))
    return found


def make_model(name: str, **options: Any) -> "Classifier":
    """An unfitted model. `options` go to its class, and override those of the preset."""
    preset = MODELS[check_choice("model", name, MODELS)]
    return classifier_class(preset.classifier)().set_params(**preset.options | options)
