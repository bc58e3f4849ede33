"""Runs a job on this machine from start to end, and leaves nothing behind but its output."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING

from msgspec.structs import replace

from kubereduce.errors import JobFailed, KubereduceError
from kubereduce.local.signals import holding_signals
from kubereduce.scheduler.events import Aborted, Event
from kubereduce.scheduler.history import History, Summary
from kubereduce.spec import JobSpec
from kubereduce.supervisor.channel import Setup
from kubereduce.supervisor.limits import container_memory, usable_cores
from kubereduce.supervisor.supervisor import ONE_MACHINE, Supervisor, working_directory_in
from kubereduce.tasks import JobContext

if TYPE_CHECKING:
    from kubereduce.local.drive import Executor


def print_to_stderr(lines: str) -> None:
    if sys.stderr is not None:
        print(lines, end="", file=sys.stderr, flush=True)


def run_job(
    spec: JobSpec,
    folder: Path,
    *,
    debug: bool = False,
    import_paths: Sequence[str] = (),
    on_progress: Callable[[Summary], None] | None = None,
    on_print: Callable[[str], None] = print_to_stderr,
) -> History:
    """`folder` is scratch space. A job that fails has the cause in its history."""
    started = time.time()
    spec = replace(spec, max_attempts=1) if debug else spec
    job = JobContext(os.urandom(8).hex(), spec, str(folder / "steps"))
    slots = 1 if debug else spec.workers or _default_slots(spec)
    folder.mkdir(exist_ok=True)
    directory = working_directory_in(folder) if spec.files else Path.cwd()
    inbox: SimpleQueue[Event] = SimpleQueue()

    def relay_print(attempt: str, lines: bytes) -> None:
        with suppress(OSError):  # nobody reads our standard error any more
            on_print(lines.decode(errors="replace"))

    def start_executor() -> AbstractContextManager["Executor"]:
        if debug:
            from kubereduce.local.inline import inline

            return inline(Setup(job, str(folder), str(directory), ONE_MACHINE, []), inbox.put)
        try:
            return Supervisor(
                job,
                folder,
                slots,
                on_event=inbox.put,
                on_print=relay_print,
                working_directory=directory,
                import_paths=import_paths,
            )
        except OSError as error:
            raise JobFailed(f"Cannot start {slots} task processes: {error}") from None

    history: History | None = None
    with ExitStack() as stack:
        if not debug:
            stack.enter_context(holding_signals(lambda: inbox.put(Aborted("The job was interrupted."))))
        try:
            with start_executor() as executor:
                # Imported only now, while the task processes are busy with their own imports.
                from kubereduce.local.drive import drive

                history = drive(
                    _name(spec), spec, slots, executor, inbox, started=started, on_progress=on_progress
                )
        finally:
            if history is None or history.summary.phase != "Complete":
                _discard_output(job)
    return history


def _default_slots(spec: JobSpec) -> int:
    cores, memory = usable_cores(), container_memory()
    return cores if memory is None else max(1, min(cores, memory // spec.memory_bytes))


def _name(spec: JobSpec) -> str:
    return Path(spec.code.path).name if spec.code.path else "job"


def _discard_output(job: JobContext) -> None:
    from kubereduce.formats.publish import discard

    # What failed the job, such as a store out of reach, may fail this too; the first error is shown.
    with suppress(OSError, ValueError, ImportError, KubereduceError):
        discard(job)
