"""The --report page of a local run."""

import os
from pathlib import Path

from kubereduce.errors import KubereduceError, OptionError
from kubereduce.scheduler.history import History


def check_report_path(report: str | os.PathLike[str] | None) -> Path | None:
    """Called before the job, so that a slip in the path does not cost a whole run."""
    if report is None:
        return None
    path = Path(report).absolute()
    if path.is_dir() or not path.parent.is_dir():
        raise OptionError(f"--report: {report} must name a file in a folder that exists")
    return path


def write_report(history: History, path: Path) -> None:
    from kubereduce.report import page

    try:
        path.write_text(page(history), encoding="utf-8")
    except OSError as error:
        outcome = history.summary.error or "The job itself succeeded."
        raise KubereduceError(f"Cannot write the report: {error}\n{outcome}") from None
