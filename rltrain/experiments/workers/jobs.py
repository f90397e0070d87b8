"""A checked run that is waiting for a worker."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rltrain.config.loading import Document
from rltrain.errors import InputError
from rltrain.runs.folder import RunFolder
from rltrain.training.lifecycle import recorded_result
from rltrain.training.plan import Plan
from rltrain.training.results import FitResult


@dataclass(frozen=True)
class Job:
    # The settings travel with the job, so editing the file does not change a sweep under way.
    document: Document
    overrides: dict[str, Any]
    run_dir: Path
    module_folders: tuple[Path, ...]
    threads: int
    total_steps: int

    @classmethod
    def of(cls, plan: Plan, document: Document, overrides: dict[str, Any], run_dir: Path) -> "Job":
        """`plan` was resolved from `document` and `overrides`, but for the seed."""
        config, folders = plan.config, plan.scope.folders
        return cls(document, overrides, run_dir, folders, config.threads or 1, config.total_steps)

    def as_it_stands(self) -> FitResult:
        """What the folder says, for a job that is not going to run now."""
        run = RunFolder(self.run_dir)
        if not run.holds_run():
            return FitResult(self.run_dir, "interrupted")
        return replace(recorded_result(run), status="interrupted", error=None)

    def fail(self, reason: str) -> FitResult:
        """The result of a run that could not record its own end, noted in its folder."""
        run, result = RunFolder(self.run_dir), FitResult(self.run_dir, "failed", error=reason)
        with suppress(InputError, OSError):
            if run.holds_run():
                with run.locked():
                    result = replace(recorded_result(run), status="failed", error=reason)
                    # An extension that never began takes nothing from a finished run.
                    if (record := run.read_record())["status"] != "completed":
                        run.write_record(record | result.to_json())
        return result
