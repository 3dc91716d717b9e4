"""`glyphmatch evaluate`: one run or a sweep, configured through Hydra."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from glyphmatch.cli.evaluate import schema
from glyphmatch.cli.evaluate.overrides import plain_errors, tidy_arguments
from glyphmatch.cli.evaluate.sweep import Sweep
from glyphmatch.errors import GlyphmatchError


def main(argv: list[str]) -> int:
    schema.register()
    sweep = Sweep()
    refusals: list[Exception] = []

    # Launchers pickle this function, with `sweep`, and may call it in another process.
    @hydra.main(config_path=str(config_folder()), config_name="evaluate", **_version_options())
    def task(config: DictConfig) -> None:
        from glyphmatch.cli.evaluate.job import run_job

        job = HydraConfig.get()
        folder = Path(job.runtime.output_dir)
        overrides = cast(list[str], OmegaConf.to_container(job.overrides.task, resolve=False))
        if job.mode == RunMode.MULTIRUN:
            sweep.run(job.job.num, overrides, lambda: run_job(config, overrides, folder, sweep.id))
            return
        try:
            print(run_job(config, overrides, folder, sweep.id).text)
        except (GlyphmatchError, OSError, OmegaConfBaseException) as error:
            # Raised through Hydra, it would come with a line of Hydra's own.
            refusals.append(error)

    with _hydra_arguments(tidy_arguments(argv)), sweep.summarised(), plain_errors():
        task()
        if refusals:
            raise refusals[0]
    return 1 if sweep.failed else 0


def config_folder() -> Path:
    """conf/, which a wheel carries inside the package and a checkout beside src/."""
    package = Path(__file__).resolve().parents[2]
    return package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"


def _version_options() -> dict[str, Any]:
    if hydra.__version__.startswith("1.3."):
        return {"version_base": "1.3"}
    return {"execution_whitelist": ["glyphmatch.cli.evaluate.sweep.SweepStart"]}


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
