"""Users' arguments on their way into Hydra, and Hydra's errors on their way out."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from difflib import get_close_matches
from traceback import walk_tb

from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import (
    ConfigAttributeError,
    ConfigKeyError,
    MissingMandatoryValue,
    OmegaConfBaseException,
    ValidationError,
)

from glyphmatch.cli.evaluate.schema import FileConfig, ModelConfig
from glyphmatch.errors import GlyphmatchError

_SWEEP_FLAGS = ("-m", "--multirun")
_HYDRA_FLAG = re.compile(
    r"-(h|c|p|r|m|i|sc|cp|cn|cd)|--(help|hydra-help|version|cfg|resolve|package|run|multirun"
    r"|shell-completion|config-(path|name|dir)|experimental-rerun|info)"
)
_FREE_TEXT = re.compile(r"data_dir|dataset\.(path|test_path|label_column)|hydra\.(run|sweep)\.dir")
_MAY_BE_ADDED = re.compile(r"@|^\++(hydra[./]|compare$|compare\.[^.]+$)")
_GROUPS = ("dataset", "model", "split", "experiment")
_TYPE_NAMES = {"Integer": "a whole number", "Float": "a number", "bool": "true or false"}


def tidy_arguments(arguments: list[str]) -> list[str]:
    """Allow -m anywhere, a needless plus, and paths that Hydra's grammar would refuse unquoted."""
    sweeping = any(argument in _SWEEP_FLAGS for argument in arguments)
    others = [_tidy(argument, sweeping) for argument in arguments if argument not in _SWEEP_FLAGS]
    return ["--multirun", *others] if sweeping else others


def _tidy(argument: str, sweeping: bool) -> str:
    key, equals, value = argument.partition("=")
    if key.startswith("-") and not _HYDRA_FLAG.fullmatch(key):
        raise GlyphmatchError(f"There is no flag {key}; options are written NAME=VALUE, as in k=3.")
    if key in _GROUPS and value.startswith("["):
        raise GlyphmatchError(f"{key} takes one name; for several, use -m and no brackets.")
    # With a plus, Hydra would add a mistyped option that nothing reads.
    if key.startswith("+") and not _MAY_BE_ADDED.search(key):
        return _tidy(argument.lstrip("+"), sweeping)
    is_hydra_syntax = value in ("", "null") or value[0] in "'\"" or "${" in value
    if not (equals and _FREE_TEXT.fullmatch(key)) or is_hydra_syntax:
        return argument
    values = value.split(",") if sweeping and not key.startswith("hydra.") else [value]
    return f"{key}={','.join(QuotedString(text, Quote.single).with_quotes() for text in values)}"


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn a mistake in the configuration into one sentence."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise GlyphmatchError(_explain(error)) from error
    except (ValueError, AssertionError) as error:
        *_, (frame, _) = walk_tb(error.__traceback__)
        if frame.f_globals["__name__"].startswith(("hydra.", "omegaconf.")):
            raise GlyphmatchError(_explain(error)) from error
        raise


def _explain(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    if isinstance(error, OverrideParseException):
        return f"Cannot read {error.override!r}; write NAME=VALUE, as in k=3."
    if isinstance(error, MissingConfigException) and error.options:
        return _unknown_choice(error.missing_cfg_file or "", error.options)
    if first_line.startswith("Unexpected type for root"):
        return (
            "NAME.OPTION needs a NAME that has options; in a comparison, write "
            "compare.NAME.OPTION, as in compare.fitcecoc.C=10."
        )
    if ambiguous := re.match(r"Ambiguous value for argument '(.*)'", first_line):
        return f"{ambiguous[1]} has several values; add -m to sweep over them."
    cause = error if isinstance(error, OmegaConfBaseException) else error.__cause__
    if isinstance(cause, OmegaConfBaseException) and cause.full_key:
        return _bad_option(cause)
    return f"{first_line.rstrip('.')}."


def _unknown_choice(missing: str, options: Sequence[str]) -> str:
    group, _, choice = missing.rpartition("/")
    sentence = f"{group} must be one of {', '.join(options)}, not {choice!r}"
    if group == "hydra/launcher":
        sentence += "; install glyphmatch[joblib] or glyphmatch[slurm] for more"
    return f"{sentence}."


def _bad_option(error: OmegaConfBaseException) -> str:
    key, reason = str(error.full_key), str(error).partition("\n")[0]
    if isinstance(error, MissingMandatoryValue):
        return f"{key} needs a value: add {key}=..."
    if isinstance(error, ConfigAttributeError | ConfigKeyError):
        return _unknown_option(key, error.object_type)
    if isinstance(error, ValidationError):
        for name, words in _TYPE_NAMES.items():
            if re.search(rf"(converted to|a valid) {name}", reason):
                return f"{key} must be {words}, not {error.value!r}."
    return f"{key} cannot take that value: {reason.rstrip('.')}."


def _unknown_option(key: str, schema: object) -> str:
    group, dot, _ = key.rpartition(".")
    options = [f"{group}{dot}{name}" for name in _names(schema)]
    if key.partition(".")[2] in _names(FileConfig) and group == "dataset":
        return f"{key} needs dataset=file."
    if not group and any(key in _names(model) for model in ModelConfig.__subclasses__()):
        return f"There is no option {key}; did you mean model.{key}?"
    if not group and (close := get_close_matches(key, [*options, *_GROUPS], n=1)):
        return f"There is no option {key}; did you mean {close[0]}?"
    if group in _GROUPS and options:
        return f"The chosen {group} has no option {key}, only {', '.join(options)}."
    return f"There is no option {key}; --help lists them."


def _names(schema: object) -> list[str]:
    found = fields(schema) if is_dataclass(schema) else ()
    return [field.name for field in found if field.name != "name"]
