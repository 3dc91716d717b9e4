"""From one composed configuration to data, models and a report."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import cast

from hydra.utils import to_absolute_path
from omegaconf import DictConfig, OmegaConf

from glyphmatch._utils.devices import resolve_device
from glyphmatch.cli.evaluate.schema import Config, DatasetConfig, FileConfig, KNNConfig, ModelConfig
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.named import load_dataset
from glyphmatch.data.splits import Split, make_split
from glyphmatch.errors import GlyphmatchError, check_choice, check_integer
from glyphmatch.evaluation.report import Report, Run
from glyphmatch.evaluation.studies import evaluate
from glyphmatch.evaluation.trial import Entrant
from glyphmatch.models.presets import make_model
from glyphmatch.search.selection import BACKENDS

Parts = Sequence[LabelledImages]


def run_job(composed: DictConfig, overrides: list[str], folder: Path, command_id: str) -> Report:
    """Jobs with the same `command_id` in one process share the datasets that they load."""
    config = cast(Config, OmegaConf.to_object(composed))
    _check(config)
    models = config.compare | ({config.model.name: config.model} if config.model else {})
    if not models or not all(isinstance(model, ModelConfig) for model in models.values()):
        raise GlyphmatchError("Name a model with model=NAME, or with +model@compare.KEY=NAME.")
    entrants = {key: _entrant(model, config) for key, model in models.items()}
    split = _split(config, _loaded_datasets(command_id))
    if split.name == "official" and any(o.startswith("split.test_fraction=") for o in overrides):
        raise GlyphmatchError("split.test_fraction needs split=random.")
    notes = _idle_options(config, list(models.values()))
    run = Run(config.dataset.name, split, folder, config.figures, asdict(config), notes)
    return evaluate(entrants, run, counts_table=config.counts_table)


def _check(config: Config) -> None:
    """Refuse what can be refused before any data is read or downloaded."""
    resolve_device(config.device)
    check_choice("backend", config.backend, BACKENDS)
    check_choice("split", config.split.name, ("official", "random"))
    check_integer("seed", config.seed, 0)
    counts = {
        "k": config.k,
        "batch_size": config.batch_size,
        "dataset.max_images": config.dataset.max_images,
    }
    for name, count in counts.items():
        if count is not None:
            check_integer(name, count, 1)


def _idle_options(config: Config, models: list[ModelConfig]) -> list[str]:
    """These are noted and not refused, so that one sweep can cover different models."""
    notes = []
    if config.k is not None and not any(hasattr(model, "k") for model in models):
        notes.append(f"k={config.k} changes nothing, as this model has no neighbours to count.")
    model = config.model
    if isinstance(model, KNNConfig) and (model.tuple_size or model.threshold):
        pairs_by_default = model.name == "pair_match" and model.embedding in (None, "auto")
        if not (pairs_by_default or model.embedding == "pairs"):
            notes.append("tuple_size and threshold change nothing without model.embedding=pairs.")
    return notes


def _entrant(settings: ModelConfig, config: Config) -> Entrant:
    options = {key: value for key, value in vars(settings).items() if value is not None}
    name = options.pop("name")
    model = make_model(name, **options)
    shared = {key: getattr(config, key) for key in ("device", "seed", "backend", "batch_size")}
    model.set_params(**{key: value for key, value in shared.items() if key in model.get_params()})
    return Entrant(name, model)


@lru_cache(maxsize=1)
def _loaded_datasets(command_id: str) -> dict[str, Parts]:
    return {}


def _split(config: Config, loaded: dict[str, Parts]) -> Split:
    source = repr((replace(config.dataset, max_images=None), config.data_dir))
    if source not in loaded:
        loaded[source] = _load(config.dataset, config.data_dir)
    return make_split(
        loaded[source],
        at_random=config.split.name == "random",
        test_fraction=config.split.test_fraction,
        max_images=config.dataset.max_images,
        seed=config.seed,
    )


def _load(dataset: DatasetConfig, data_dir: str | None) -> Parts:
    if not isinstance(dataset, FileConfig):
        return load_dataset(dataset.name, _absolute(data_dir) if data_dir else None)
    from glyphmatch.data.files import read_labelled, read_parts

    if not dataset.path:
        raise GlyphmatchError("dataset.path is empty.")
    options = {key: getattr(dataset, key) for key in ("transpose", "label_column", "pixel_max")}
    if not dataset.test_path:
        return read_parts(_absolute(dataset.path), **options)
    return [read_labelled(_absolute(path), **options) for path in (dataset.path, dataset.test_path)]


def _absolute(path: str) -> str:
    return to_absolute_path(str(Path(path).expanduser()))
