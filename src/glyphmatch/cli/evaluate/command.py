"""`glyphmatch evaluate`: one run or a sweep, configured through Hydra."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from glyphmatch.cli.evaluate import schema
from glyphmatch.cli.evaluate.errors import hydra_errors
from glyphmatch.cli.evaluate.overrides import tidy_arguments
from glyphmatch.cli.evaluate.sweep import Sweep


def main(argv: list[str]) -> int:
    schema.register()
    arguments = tidy_arguments(argv)
    sweep = Sweep(arguments)
    failures: list[Exception] = []

    # Launchers pickle this function, with `sweep`, and may call it in another process.
    @hydra.main(config_path=str(config_folder()), config_name="evaluate", **_version_options())
    def task(config: DictConfig) -> None:
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            sweep.run(config)
            return
        try:
            from glyphmatch.cli.evaluate.job import run_job

            print(run_job(config, sweep.id).text)
        except Exception as error:
            # Raised through Hydra, it would pass for one of Hydra's own.
            failures.append(error)

    with _hydra_arguments(arguments), sweep.summarised(), hydra_errors():
        task()
    if failures:
        raise failures[0]
    return 1 if sweep.failed else 0


def config_folder() -> Path:
    """conf/, which a wheel carries inside the package and a checkout beside src/."""
    package = Path(__file__).resolve().parents[2]
    return package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"


def _version_options() -> dict[str, Any]:
    if hydra.__version__.startswith("1.3."):
        return {"version_base": "1.3"}
    # From 1.4 a config can name only the code that its user has vouched for elsewhere.
    trusted = os.environ.get("GLYPHMATCH_TARGETS", "").split()
    return {"execution_whitelist": ["glyphmatch.cli.evaluate.sweep.SweepStart", *trusted]}


@contextmanager
def _hydra_arguments(arguments: list[str]) -> Iterator[None]:
    """`hydra.main` reads sys.argv, and prints errors itself unless told to raise them."""
    argv, full_error = sys.argv, os.environ.get("HYDRA_FULL_ERROR")
    sys.argv = ["glyphmatch evaluate", *arguments]
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
        yield
    finally:
        sys.argv = argv
        del os.environ["HYDRA_FULL_ERROR"]
        if full_error is not None:
            os.environ["HYDRA_FULL_ERROR"] = full_error
