"""The options of `glyphmatch evaluate`. Hydra checks every override against these types."""

import warnings
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import II, MISSING, OmegaConf

from glyphmatch.evaluation.published import Published

GROUPS = ("dataset", "model", "split", "experiment")


@dataclass
class DatasetConfig:
    name: str = MISSING
    max_images: int | None = None


@dataclass
class FileConfig(DatasetConfig):
    path: str = MISSING
    test_path: str | None = None
    transpose: bool | None = None
    label_column: str | None = None
    pixel_max: float | None = None
    classes: str | None = None
    colour: bool = True


@dataclass
class SplitConfig:
    name: str = MISSING
    test_fraction: float = 0.1
    folds: int = 5
    train_size: int | None = None


@dataclass
class ModelConfig:
    """Besides `name`, arguments of the classifier. None leaves the classifier's default."""

    name: str = MISSING
    normalise: bool = False
    pixel_max: float | None = None


@dataclass
class AccurateConfig(ModelConfig):
    k: Any = field(default=II("k"))


@dataclass
class KNNConfig(ModelConfig):
    k: Any = field(default=II("k"))
    weights: str | None = None
    embedding: Any = None
    tuple_size: int | None = None
    threshold: int | None = None


@dataclass
class SVMConfig(ModelConfig):
    C: float | None = None
    embedding: Any = None
    max_iter: int | None = None


@dataclass
class NTupleConfig(ModelConfig):
    tuple_size: int | str | None = None
    min_count: int | None = None
    threshold: int | None = None


@dataclass
class Config:
    dataset: DatasetConfig = MISSING
    split: SplitConfig = MISSING
    model: ModelConfig | None = None
    k: Any = None
    seed: int = 0
    device: str = "auto"
    backend: str = "auto"
    batch_size: int | None = None
    data_dir: str | None = None
    figures: bool = True
    figure_format: str = "png"
    counts_table: bool = False
    compare: dict[str, Any] = field(default_factory=dict)
    published: Published | None = None


@cache
def register() -> None:
    """Make the schemas available to the files in conf/."""
    schemas = {
        "evaluate": Config,
        "dataset": DatasetConfig,
        "file": FileConfig,
        "split": SplitConfig,
        "knn": KNNConfig,
        "svm": SVMConfig,
        "ntuple": NTupleConfig,
        "accurate": AccurateConfig,
    }
    for name, schema in schemas.items():
        ConfigStore.instance().store(f"{name}_schema", schema)
    # OmegaConf 2.4 deprecates the only name that 2.3 accepts without a warning.
    with warnings.catch_warnings(action="ignore"):
        OmegaConf.register_new_resolver("or_else", _or_else, replace=True)


def _or_else(value: Any, fallback: Any) -> Any:
    return fallback if value is None else value
