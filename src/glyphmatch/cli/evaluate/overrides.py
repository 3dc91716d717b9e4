"""Users' arguments on their way into Hydra."""

import re
from collections.abc import Iterable

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString

from glyphmatch.cli.evaluate.schema import GROUPS
from glyphmatch.errors import GlyphmatchError

_SWEEP_FLAGS = ("-m", "--multirun")
_HYDRA_FLAG = re.compile(
    r"-(h|c|p|r|m|i|sc|cp|cn|cd)|--(help|hydra-help|version|cfg|resolve|package|run|multirun"
    r"|shell-completion|config-(path|name|dir)|experimental-rerun|info)"
)
_FREE_TEXT = re.compile(
    r"data_dir|dataset\.(path|test_path|label_column|classes)|hydra\.(run|sweep)\.dir"
)
_MAY_BE_ADDED = re.compile(r"@|^\++(hydra[./]|compare$|compare\.[^.]+$)")
_VOTE_OPTION = re.compile(r"\+*([\w.]+\.)?(k|weights)=")


def tidy_arguments(arguments: list[str]) -> list[str]:
    """Allow flags anywhere, a needless plus, and paths that Hydra would refuse unquoted."""
    sweeping = any(argument in _SWEEP_FLAGS for argument in arguments)
    others = [_tidy(argument, sweeping) for argument in arguments if argument not in _SWEEP_FLAGS]
    others.sort(key=lambda argument: argument.startswith("-") or "=" not in argument)
    return ["--multirun", *others] if sweeping else others


def _tidy(argument: str, sweeping: bool) -> str:
    key, equals, value = argument.partition("=")
    if key.startswith("-") and not _HYDRA_FLAG.fullmatch(key):
        raise GlyphmatchError(f"There is no flag {key}; options are written NAME=VALUE, as in k=3.")
    if key in GROUPS and value.startswith("["):
        raise GlyphmatchError(f"{key} takes one name; for several, use -m and no brackets.")
    # The keys of a user's own embedding are in no schema, so Hydra has to add them.
    if ".embedding." in key and not key.startswith("~"):
        return f"++{argument.lstrip('+')}"
    # With a plus, Hydra would add a mistyped option that nothing reads.
    if key.startswith("+") and not _MAY_BE_ADDED.search(key):
        return _tidy(argument.lstrip("+"), sweeping)
    is_hydra_syntax = value in ("", "null") or value[0] in "'\"" or "${" in value
    if not (equals and _FREE_TEXT.fullmatch(key)) or is_hydra_syntax:
        return argument
    values = value.split(",") if sweeping and not key.startswith("hydra.") else [value]
    return f"{key}={','.join(QuotedString(text, Quote.single).with_quotes() for text in values)}"


def largest_swept_k(arguments: Iterable[str]) -> int | None:
    """None unless these arguments sweep over k or the weights, which change only the vote."""
    overrides = OverridesParser.create().parse_overrides(
        list(filter(_VOTE_OPTION.match, arguments))
    )
    swept = [value for o in overrides if o.is_sweep_override() for value in o.sweep_iterator()]
    return max((value for value in swept if isinstance(value, int)), default=1) if swept else None
