"""From the configuration of models to unfitted models."""

import sys
from typing import Any

import torch
from hydra.errors import InstantiationException
from hydra.utils import get_original_cwd, instantiate

from glyphmatch.cli.evaluate.errors import root_reason
from glyphmatch.cli.evaluate.schema import AccurateConfig, Config, KNNConfig, ModelConfig
from glyphmatch.errors import GlyphmatchError, check_choice, check_integer
from glyphmatch.evaluation.answers import ModelSpec
from glyphmatch.evaluation.selection import AUTO
from glyphmatch.models.presets import make_model
from glyphmatch.models.vote import WEIGHTS


def make_specs(config: Config) -> dict[str, ModelSpec]:
    models = config.compare | ({config.model.name: config.model} if config.model else {})
    if not models or not all(isinstance(model, ModelConfig) for model in models.values()):
        raise GlyphmatchError("Name a model with model=NAME, or with +model@compare.KEY=NAME.")
    _check_k(config.k)
    return {key: _spec(model, config) for key, model in models.items()}


def idle_options(config: Config) -> list[str]:
    """These are noted and not refused, so that one sweep can cover different models."""
    notes, model = [], config.model
    models = [model, *config.compare.values()]
    if config.k is not None and not any(hasattr(each, "k") for each in models):
        notes.append(f"k={config.k} changes nothing, as this model has no neighbours to count.")
    if any(isinstance(each, AccurateConfig) and each.k == AUTO for each in models):
        notes.append("k=auto changes nothing for accurate, which weighs its neighbours itself.")
    if isinstance(model, KNNConfig) and (model.tuple_size or model.threshold):
        pairs_by_default = model.name == "pair_match" and model.embedding in (None, "auto")
        if not (pairs_by_default or model.embedding == "pairs"):
            notes.append("tuple_size and threshold change nothing without model.embedding=pairs.")
    return notes


def _spec(settings: ModelConfig, config: Config) -> ModelSpec:
    options = {key: value for key, value in vars(settings).items() if value is not None}
    name = options.pop("name")
    _check_k(options.get("k"))
    check_choice("weights", options.get("weights", AUTO), (*WEIGHTS, AUTO))
    if isinstance(settings, AccurateConfig) and settings.k == AUTO:
        del options["k"]
    recipe = options["embedding"] if isinstance(options.get("embedding"), dict) else None
    if recipe is not None:
        # Floats are hardly ever equal, so pair_match would score little better than chance.
        check_choice("With your own embedding, the model", name, ("l1", "l2", "cosine"))
        options["embedding"] = _own_embedding(recipe, config.seed)
    model = make_model(name, **options)
    shared = {key: getattr(config, key) for key in ("device", "seed", "backend", "batch_size")}
    model.set_params(**{key: value for key, value in shared.items() if key in model.get_params()})
    return ModelSpec(name, model, recipe)


def _check_k(k: Any) -> None:
    if k not in (None, AUTO):
        check_integer("k, unless it is auto,", k, 1)


def _own_embedding(recipe: dict[str, Any], seed: int) -> Any:
    if not (target := recipe.get("_target_")):
        raise GlyphmatchError("An embedding is a name, or has a _target_ that builds it.")
    # As with `python -m`, a module in the current folder can be named.
    if (here := get_original_cwd()) not in sys.path:
        sys.path.append(here)
    # The seed decides a network's random weights too.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        try:
            embedding = instantiate(recipe, _convert_="all")
        except InstantiationException as error:
            is_call = isinstance(error.__cause__, TypeError) and not recipe.get("_partial_")
            hint = " If it is the embedding itself, add _partial_=true." if is_call else ""
            reason = f"({root_reason(error)}).{hint}"
            raise GlyphmatchError(f"The embedding {target} could not be built {reason}") from error
    if not callable(embedding):
        raise GlyphmatchError(
            f"{target} gave {type(embedding).__name__}, but an embedding must be a "
            "function or a torch.nn.Module."
        )
    return embedding
