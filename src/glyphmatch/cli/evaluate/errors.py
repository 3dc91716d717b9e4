"""Hydra's errors, without their tracebacks and with their reasons."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from difflib import get_close_matches

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import (
    ConfigAttributeError,
    ConfigKeyError,
    MissingMandatoryValue,
    OmegaConfBaseException,
)

from glyphmatch.cli.evaluate.schema import GROUPS, FileConfig, ModelConfig
from glyphmatch.errors import GlyphmatchError


@contextmanager
def hydra_errors() -> Iterator[None]:
    """For a block in which only Hydra runs, so that whatever it raises concerns the options."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and not isinstance(error, HydraException):
            raise
        raise GlyphmatchError(_explain(error)) from error


def _explain(error: BaseException) -> str:
    if isinstance(error, OverrideParseException):
        return f"Cannot read {error.override!r}; write NAME=VALUE, as in k=3."
    if isinstance(error, MissingConfigException) and error.options:
        group, _, choice = (error.missing_cfg_file or "").rpartition("/")
        more = "; the extras joblib and slurm add more" if group == "hydra/launcher" else ""
        return f"{group} must be one of {', '.join(error.options)}, not {choice!r}{more}."
    chain = _causes(error)
    for link in chain:
        if isinstance(link, OmegaConfBaseException) and link.full_key:
            return _bad_option(link)
    if isinstance(error, AssertionError):  # How OmegaConf refuses to set an option of null.
        return f"{_reason(error)}. In a comparison, write compare.NAME.OPTION, not model.OPTION."
    return " ".join(dict.fromkeys(map(_reason, (error, chain[-1]))))


def root_reason(error: BaseException) -> str:
    """What went wrong in the user's own code, underneath Hydra's wrapping."""
    return _reason(_causes(error)[-1])


def _causes(error: BaseException) -> list[BaseException]:
    return [error, *(_causes(error.__cause__) if error.__cause__ else [])]


def _reason(error: BaseException) -> str:
    """The first paragraph, on one line."""
    text = " ".join(str(error).strip().partition("\n\n")[0].split())
    return text if isinstance(error, HydraException) else f"{type(error).__name__}: {text}"


def _bad_option(error: OmegaConfBaseException) -> str:
    key = str(error.full_key)
    if isinstance(error, MissingMandatoryValue):
        return f"{key} needs a value: add {key}=..."
    if isinstance(error, ConfigAttributeError | ConfigKeyError):
        return _unknown_option(key, error.object_type)
    return f"{key}: {str(error).splitlines()[0].rstrip('.')}."


def _unknown_option(key: str, schema: object) -> str:
    group, dot, _ = key.rpartition(".")
    options = [f"{group}{dot}{name}" for name in _names(schema)]
    if key.partition(".")[2] in _names(FileConfig) and group == "dataset":
        return f"{key} needs dataset=file."
    if not group and any(key in _names(model) for model in ModelConfig.__subclasses__()):
        return f"There is no option {key}; did you mean model.{key}?"
    if not group and (close := get_close_matches(key, [*options, *GROUPS], n=1)):
        return f"There is no option {key}; did you mean {close[0]}?"
    if group in GROUPS and options:
        return f"The chosen {group} has no option {key}, only {', '.join(options)}."
    return f"There is no option {key}; --help lists them."


def _names(schema: object) -> list[str]:
    found = fields(schema) if is_dataclass(schema) else ()
    return [field.name for field in found if field.name != "name"]
