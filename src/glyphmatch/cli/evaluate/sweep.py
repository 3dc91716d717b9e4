"""A sweep's jobs, which may run in other processes or on other machines, and its summary.

Each job leaves a record in the sweep's folder. The launching process reads them at the end, so a
job that fails or is killed costs only its own result.
"""

import json
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar, cast
from uuid import uuid4

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from glyphmatch._utils.atomic import write_atomically
from glyphmatch.cli.evaluate.overrides import largest_swept_k
from glyphmatch.errors import GlyphmatchError, one_sentence
from glyphmatch.evaluation.records import JobRecord, Outcome
from glyphmatch.evaluation.summary import summarise


class SweepStart(Callback):
    """Tells the launching process where the sweep is, which `hydra.main` does not."""

    folder: ClassVar[Path | None] = None

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        SweepStart.folder = Path(config.hydra.sweep.dir).absolute()


class Sweep:
    def __init__(self, arguments: list[str]) -> None:
        self.arguments = arguments
        # Keeps these records apart from those of an earlier sweep in the same folder.
        self.id = uuid4().hex
        self.failed: list[JobRecord] = []

    def run(self, config: DictConfig) -> None:
        """Run one job, and record its outcomes or why it failed."""
        from glyphmatch.cli.evaluate.job import run_job

        job = HydraConfig.get()
        overrides = cast(list[str], OmegaConf.to_container(job.overrides.task, resolve=False))
        in_config = (f"{key}={values}" for key, values in (job.sweeper.get("params") or {}).items())
        record = JobRecord(job.job.num, _settings(overrides), error="It did not finish.")
        self._save(record)
        try:
            report = run_job(config, self.id, largest_swept_k([*self.arguments, *in_config]))
            outcomes = {key: Outcome.of(t, report.dataset) for key, t in report.trials.items()}
            record = JobRecord(record.number, record.settings, config.figure_format, outcomes)
        except (GlyphmatchError, OSError) as error:
            record = replace(record, error=one_sentence(error))
        except Exception as error:
            traceback.print_exc()
            record = replace(record, error=repr(error))
        self._save(record)
        scores = ", ".join(f"{outcome.accuracy:.2%}" for outcome in record.outcomes.values())
        print(f"{record.title}: {'failed' if record.error else scores or 'done'}", file=sys.stderr)

    @contextmanager
    def summarised(self) -> Iterator[None]:
        """If a sweep starts inside, end with a summary of whatever finished, however it stops."""
        SweepStart.folder = None
        try:
            yield
        finally:
            if SweepStart.folder is not None:
                self._summarise(SweepStart.folder)

    def _summarise(self, folder: Path) -> None:
        paths = self._records(folder).glob("*.json")
        records = [JobRecord.from_json(json.loads(path.read_text())) for path in paths]
        records.sort(key=lambda record: record.number)
        if records:
            print(summarise(records, folder), flush=True)
        self.failed = [record for record in records if record.error]
        for record in self.failed:
            print(f"glyphmatch: {record.title} failed: {record.error}", file=sys.stderr)

    def _records(self, folder: Path) -> Path:
        return folder / ".jobs" / self.id

    def _save(self, record: JobRecord) -> None:
        job = HydraConfig.get()
        records = self._records(Path(job.runtime.cwd, job.sweep.dir))
        records.mkdir(parents=True, exist_ok=True)
        write_atomically(records / f"{record.number}.json", json.dumps(asdict(record)).encode())


def _settings(overrides: list[str]) -> dict[str, str]:
    parsed = OverridesParser.create().parse_overrides(overrides)
    return {override.key_or_group: _as_text(override.value()) for override in parsed}


def _as_text(value: Any) -> str:
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)
