"""For --debug: runs tasks in this very process, where a debugger can reach them."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path

from kubereduce.engine.mapoutput import output_path
from kubereduce.scheduler.events import Finished
from kubereduce.supervisor.channel import Setup
from kubereduce.supervisor.nesting import running_job_code
from kubereduce.supervisor.session import Session
from kubereduce.tasks import Stats, Task


class Inline:
    """Stands in for a Supervisor of one slot."""

    def __init__(self, setup: Setup, on_event: Callable[[Finished], None]) -> None:
        self._session = Session(setup)
        self._folder = Path(setup.folder)
        self._on_event = on_event

    def start(self, attempt: str, task: Task) -> None:
        with running_job_code(), redirect_stdout(sys.stderr):
            outcome = self._session.run(attempt, task, Stats())
        self._on_event(Finished(attempt, outcome))

    def cancel(self, attempt: str) -> None:
        self.release([attempt])

    def release(self, attempts: Iterable[str]) -> None:
        for attempt in attempts:
            output_path(self._folder, attempt).unlink(missing_ok=True)


@contextmanager
def inline(setup: Setup, on_event: Callable[[Finished], None]) -> Iterator[Inline]:
    """Gives the job its directory, environment and modules, and the caller theirs back."""
    environment, import_paths, modules = dict(os.environ), list(sys.path), dict(sys.modules)
    os.environ.update(setup.job.spec.env)
    try:
        with chdir(setup.working_directory):
            yield Inline(setup, on_event)
    finally:
        sys.path[:] = import_paths
        sys.modules.update(modules)  # loading the job replaces the caller's own import of it
        os.environ.clear()
        os.environ.update(environment)
