"""A sweep's jobs, which may run in other processes or on other machines, and its summary.

Each job leaves a record in the sweep's folder. The launching process reads them at the end, so a
job that fails or is killed costs only its own result.
"""

import json
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from uuid import uuid4

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from glyphmatch._utils.atomic import write_atomically
from glyphmatch.cli.evaluate.overrides import plain_errors
from glyphmatch.errors import GlyphmatchError, one_sentence
from glyphmatch.evaluation.summary import JobRecord, summarise

if TYPE_CHECKING:
    from glyphmatch.evaluation.report import Report


class SweepStart(Callback):
    """Tells the launching process where the sweep is, which `hydra.main` does not."""

    folder: ClassVar[Path | None] = None

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        SweepStart.folder = Path(config.hydra.sweep.dir).absolute()


class Sweep:
    def __init__(self) -> None:
        # Keeps these records apart from those of an earlier sweep in the same folder.
        self.id = uuid4().hex
        self.failed: list[JobRecord] = []

    def run(self, number: int, overrides: list[str], job: Callable[[], "Report"]) -> None:
        """Run one job, and record its scores or why it failed."""
        record = JobRecord(number, _settings(overrides), error="It did not finish.")
        self._save(record)
        try:
            with plain_errors():
                record = replace(record, scores=job().scores, error=None)
        except (GlyphmatchError, OSError) as error:
            record = replace(record, error=one_sentence(error))
        except Exception as error:
            traceback.print_exc()
            record = replace(record, error=repr(error))
        self._save(record)
        outcome = ", ".join(f"{score['accuracy']:.2%}" for score in record.scores.values())
        print(f"{record.title}: {outcome or 'failed'}", file=sys.stderr)

    @contextmanager
    def summarised(self) -> Iterator[None]:
        """If a sweep starts inside, end with a summary of whatever finished, however it stops."""
        SweepStart.folder = None
        try:
            yield
        except Exception as error:
            if SweepStart.folder is None or isinstance(error, GlyphmatchError | OSError):
                raise
            reason = " ".join(str(error).strip().splitlines()[:2]).rstrip(".:?!")
            raise GlyphmatchError(f"The launcher stopped: {reason}.") from error
        finally:
            if SweepStart.folder is not None:
                self._summarise(SweepStart.folder)

    def _summarise(self, folder: Path) -> None:
        paths = self._records(folder).glob("*.json")
        records = [JobRecord(**json.loads(path.read_text())) for path in paths]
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
