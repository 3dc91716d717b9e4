"""From one composed configuration to data, models and a report."""

from dataclasses import asdict
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, cast

from hydra.utils import to_absolute_path
from omegaconf import DictConfig, OmegaConf

from glyphmatch.cli.schema import Config, ModelConfig
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.named import load_dataset
from glyphmatch.data.splits import Split, make_split
from glyphmatch.devices import resolve_device
from glyphmatch.errors import GlyphmatchError, check_choice, check_integer
from glyphmatch.evaluation.report import Report, Run
from glyphmatch.evaluation.studies import STUDIES, evaluate
from glyphmatch.evaluation.trial import Entrant
from glyphmatch.models.presets import make_model
from glyphmatch.search.selection import BACKENDS


def run_job(composed: DictConfig, overrides: list[str], folder: Path, command_id: str) -> Report:
    """Jobs with the same `command_id` in one process share the datasets that they load."""
    config = cast(Config, OmegaConf.to_object(composed))
    _check(config)
    models = config.compare | ({config.model.name: config.model} if config.model else {})
    if not models:
        raise GlyphmatchError("There is no model to evaluate: add model=...")
    entrants = {key: _entrant(model, config) for key, model in models.items()}
    split = _split(config, _loaded_datasets(command_id))
    if split.name == "official" and any(o.startswith("split.test_fraction=") for o in overrides):
        raise GlyphmatchError("split.test_fraction needs split=random.")
    notes = []
    if config.k is not None and not any(hasattr(model, "k") for model in models.values()):
        notes.append(f"k={config.k} changes nothing, as this model has no neighbours to count.")
    run = Run(config.dataset.name, split, folder, config.figures, asdict(config), notes)
    return evaluate(entrants, run, config.study)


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
    if config.study is not None:
        check_choice("study", config.study, STUDIES)


def _entrant(settings: ModelConfig, config: Config) -> Entrant:
    options = {key: value for key, value in vars(settings).items() if value is not None}
    name = options.pop("name")
    model = make_model(name, **options)
    shared = {key: getattr(config, key) for key in ("device", "seed", "backend", "batch_size")}
    model.set_params(**{key: value for key, value in shared.items() if key in model.get_params()})
    return Entrant(name, model)


@lru_cache(maxsize=1)
def _loaded_datasets(command_id: str) -> Any:
    return cache(_load)


def _split(config: Config, load: Any) -> Split:
    dataset = config.dataset
    source = {key: value for key, value in vars(dataset).items() if key != "max_images"}
    return make_split(
        load(data_dir=config.data_dir, **source),
        at_random=config.split.name == "random",
        test_fraction=config.split.test_fraction,
        max_images=dataset.max_images,
        seed=config.seed,
    )


def _load(name: str, data_dir: str | None, **file: Any) -> list[LabelledImages]:
    if not file:
        return list(load_dataset(name, data_dir and _absolute(data_dir)))
    from glyphmatch.data.files import read_labelled, read_parts

    path, test_path = file.pop("path"), file.pop("test_path")
    if test_path is None:
        return read_parts(_absolute(path), **file)
    return [read_labelled(_absolute(part), **file) for part in (path, test_path)]


def _absolute(path: str) -> str:
    return to_absolute_path(str(Path(path).expanduser()))
