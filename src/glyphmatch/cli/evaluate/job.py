"""From one composed configuration to data, models and a report."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
from hydra.core.hydra_config import HydraConfig
from hydra.utils import to_absolute_path
from omegaconf import DictConfig, OmegaConf

from glyphmatch._utils.devices import resolve_device
from glyphmatch.cli.evaluate.errors import hydra_errors
from glyphmatch.cli.evaluate.model_specs import idle_options, make_specs
from glyphmatch.cli.evaluate.schema import Config, DatasetConfig, FileConfig
from glyphmatch.data.labelled import LabelledImages, UnlabelledImages
from glyphmatch.data.named import SAMPLE, load_dataset
from glyphmatch.data.splits import SPLITS, Split, make_split, training_only
from glyphmatch.errors import GlyphmatchError, check_choice, check_integer
from glyphmatch.evaluation.run import Run
from glyphmatch.evaluation.shared_searches import SharedSearches
from glyphmatch.evaluation.studies import Report, evaluate, predict_unlabelled
from glyphmatch.evaluation.tables import FIGURE_FORMATS
from glyphmatch.search.selection import BACKENDS

Data = tuple[Sequence[LabelledImages], UnlabelledImages | None]


@dataclass
class _Kept:
    """What the jobs of one command share, as far as they run in one process."""

    datasets: dict[str, Data] = field(default_factory=dict)
    searches: SharedSearches = field(default_factory=SharedSearches)

    def data(self, config: Config, *, colour: bool) -> Data:
        colour = colour and isinstance(config.dataset, FileConfig) and config.dataset.colour
        source = repr((replace(config.dataset, max_images=None), config.data_dir, colour))
        if source not in self.datasets:
            self.datasets[source] = _load(config.dataset, config.data_dir, colour)
        return self.datasets[source]


@lru_cache(maxsize=1)
def _kept(command_id: str) -> _Kept:
    return _Kept()


def run_job(composed: DictConfig, command_id: str, largest_k: int | None = None) -> Report:
    """With `largest_k`, jobs of one command that differ only in their vote share a search."""
    with hydra_errors():
        config = cast(Config, OmegaConf.to_object(composed))
    _check(config)
    specs, kept = make_specs(config), _kept(command_id)
    uses_colour = {not spec.model.sees_shapes for spec in specs.values()}
    parts, unlabelled = kept.data(config, colour=any(uses_colour))
    if unlabelled is not None and config.split.name == "official":
        if len(specs) > 1 or config.dataset.max_images:
            raise GlyphmatchError(
                "The test images have no labels, so name one model and leave out max_images."
            )
        split = training_only(parts[0], config.split.train_size, config.seed)
        (spec,) = specs.values()
        return predict_unlabelled(spec, unlabelled, _run(config, split))
    split = _split(config, parts)
    grey_split = shared = None
    if not all(uses_colour) and split.train.images.ndim == 4:
        grey_split = _split(config, kept.data(config, colour=False)[0])
    if largest_k is not None:
        data_key = config.dataset, config.data_dir, config.split, config.seed
        shared = replace(kept.searches, largest_k=largest_k).within(data_key)
    return evaluate(
        specs,
        _run(config, split),
        shared,
        grey_split=grey_split,
        counts_table=config.counts_table,
    )


def _check(config: Config) -> None:
    """Refuse what can be refused before any data is read or downloaded."""
    resolve_device(config.device)
    check_choice("backend", config.backend, BACKENDS)
    check_choice("split", config.split.name, SPLITS)
    check_choice("figure_format", config.figure_format, FIGURE_FORMATS)
    check_integer("seed", config.seed, 0)
    counts = {"batch_size": config.batch_size, "dataset.max_images": config.dataset.max_images}
    for name, count in counts.items():
        if count is not None:
            check_integer(name, count, 1)


def _split(config: Config, parts: Sequence[LabelledImages]) -> Split:
    most = config.dataset.max_images
    split = make_split(parts, **asdict(config.split), max_images=most, seed=config.seed)
    overrides = OmegaConf.to_container(HydraConfig.get().overrides.task, resolve=False)
    given = {override.partition("=")[0] for override in cast(list[str], overrides)}
    for option, needed in (("split.test_fraction", "random"), ("split.folds", "kfold")):
        if option in given and split.name != needed:
            raise GlyphmatchError(f"{option} needs split={needed}.")
    return split


def _run(config: Config, split: Split) -> Run:
    dataset, notes = config.dataset, idle_options(config)
    if split.name != config.split.name:
        notes.append(
            "The data has no test part, so one was drawn at random; dataset.test_path names one."
        )
    if split.name == "official" and np.array_equal(split.train.images, split.test.images):
        notes.append("The test images are the training images, so the score means little.")
    if split.train.images.ndim == 4:
        notes.append(
            "Colour counts too; where it says nothing of a class, add dataset.colour=false."
        )
    if dataset.max_images and split.name == "official":
        notes.append("max_images cuts the test images too; split.train_size leaves them whole.")
    if dataset.name == SAMPLE:
        notes.append(
            "This is a sample of MNIST, which scores lower than the whole. For all of it, run: "
            "glyphmatch evaluate dataset=mnist"
        )
    name = dataset.name
    if isinstance(dataset, FileConfig):
        paths = filter(None, (dataset.path, None if split.name == "kfold" else dataset.test_path))
        name = " and ".join(str(Path(*Path(path).parts[-2:])) for path in paths)
    folder = Path(HydraConfig.get().runtime.output_dir)
    figure_format = config.figure_format if config.figures else None
    return Run(name, split, folder, figure_format, asdict(config), notes, config.published)


def _load(dataset: DatasetConfig, data_dir: str | None, colour: bool) -> Data:
    if not isinstance(dataset, FileConfig):
        return load_dataset(dataset.name, _absolute(data_dir) if data_dir else None), None
    from glyphmatch.data.files import read_labelled, read_parts, read_test

    if not dataset.path:
        raise GlyphmatchError("dataset.path is empty.")
    names = ("transpose", "label_column", "pixel_max", "classes")
    options: dict[str, Any] = {name: getattr(dataset, name) for name in names}
    options["colour"] = colour
    path = _absolute(dataset.path)
    parts: Sequence[LabelledImages | UnlabelledImages]
    if dataset.test_path:
        parts = [read_labelled(path, **options), read_test(_absolute(dataset.test_path), **options)]
    else:
        parts = read_parts(path, **options)
    if colour and parts[0].images.ndim != parts[-1].images.ndim:  # Only one part is in colour.
        return _load(dataset, data_dir, colour=False)
    labelled = [part for part in parts if isinstance(part, LabelledImages)]
    return labelled, parts[-1] if isinstance(parts[-1], UnlabelledImages) else None


def _absolute(path: str) -> str:
    return to_absolute_path(str(Path(path).expanduser()))
