"""A process's life with one job: it prepares once, and then runs one task after another."""

import pkgutil
import sys
from pathlib import Path

from kubereduce.engine.execute import execute
from kubereduce.engine.workplace import Workplace
from kubereduce.errors import KubereduceError
from kubereduce.supervisor.channel import Setup
from kubereduce.supervisor.shipped import place_files
from kubereduce.supervisor.site import Site
from kubereduce.tasks import Done, Failed, Outcome, Stats, Task


class Session:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._folder = Path(setup.folder)
        self._site: Site | None = None
        sys.path += [path for path in setup.import_paths if path not in sys.path]

    def run(self, attempt: str, task: Task, stats: Stats) -> Outcome:
        try:
            site = self._site = self._site or self._prepare()
        except FileNotFoundError as error:
            return Failed("input", f"A file to ship with the job does not exist: {error.filename or error}")
        except (OSError, ValueError, ImportError, KubereduceError) as error:
            return Failed("system", f"Cannot prepare the job's working directory: {error}")
        outcome = execute(self._setup.job, task, attempt, Workplace(self._folder, site.fetch), stats)
        site.account(task, outcome.stats if isinstance(outcome, Done) else stats)
        return outcome

    def _prepare(self) -> Site:
        if files := self._setup.job.spec.files:
            place_files(files, Path(self._setup.working_directory))
        site: Site = pkgutil.resolve_name(self._setup.site)(self._setup.job, self._folder)
        return site
