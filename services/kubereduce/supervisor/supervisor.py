"""Keeps one job's task processes, and turns whatever befalls an attempt into one Finished event."""

import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from kubereduce.engine.mapoutput import output_path
from kubereduce.scheduler.events import Finished
from kubereduce.supervisor import deaths
from kubereduce.supervisor.channel import Assignment, Report, Setup
from kubereduce.supervisor.limits import kernel_memory_kills, process_memory_limit
from kubereduce.supervisor.process import TaskProcess
from kubereduce.tasks import Failed, JobContext, Task

ONE_MACHINE = "kubereduce.supervisor.site:OneMachine"

# There is a process for each core already.
_ONE_THREAD = dict.fromkeys(
    (
        "ARROW_IO_THREADS",
        "MKL_NUM_THREADS",
        "NUMEXPR_NUM_THREADS",
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "POLARS_MAX_THREADS",
        "VECLIB_MAXIMUM_THREADS",
    ),
    "1",
)
_MOST_STARTED_AHEAD = 16  # more start when there are tasks for them
_FIRST_MEMORY_CHECK_SECONDS = 0.4  # by then the processes have barely finished their imports
_MEMORY_CHECK_SECONDS = 0.05
_LISTENER_EXIT_SECONDS = 2.0


def working_directory_in(folder: Path) -> Path:
    directory = folder / "work"
    directory.mkdir(parents=True, exist_ok=True)
    return directory


class Supervisor:
    """Thread-safe. The callbacks come from its own threads, an attempt's prints before its outcome."""

    def __init__(
        self,
        job: JobContext,
        folder: Path,
        slots: int,
        *,
        on_event: Callable[[Report], None],
        on_print: Callable[[str, bytes], None],
        site: str = ONE_MACHINE,
        env: Mapping[str, str] | None = None,
        total_memory: int | None = None,
        working_directory: Path | None = None,
        import_paths: Sequence[str] = (),
    ) -> None:
        """Past `total_memory`, for all the processes together, the largest is ended."""
        self._folder, self._on_event, self._on_print = folder, on_event, on_print
        self._memory_bytes, self._total_memory = job.spec.memory_bytes, total_memory
        directory = working_directory or working_directory_in(folder)
        self._setup = Setup(job, str(folder), str(directory), site, list(import_paths))
        temporary = folder / "tmp"
        temporary.mkdir(parents=True, exist_ok=True)
        self._env = {**os.environ, **_ONE_THREAD, "TMPDIR": str(temporary), "PWD": str(directory)}
        self._env["PYTHONHASHSEED"] = "0"  # a partitioner that calls hash() must agree between processes
        self._env |= {**(env or {}), **job.spec.env}
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._processes: list[TaskProcess] = []
        try:
            with self._lock:
                for _ in range(min(slots, _MOST_STARTED_AHEAD)):
                    self._spawn()
        except BaseException:
            self.close()
            raise
        threading.Thread(target=self._watch_memory, name="task-memory", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def start(self, attempt: str, task: Task) -> None:
        assignment = Assignment(attempt, task)
        try:
            with self._lock:
                if self._closed.is_set():
                    return
                idle = (process for process in self._processes if process.assignment is None)
                process = next(idle, None) or self._spawn()
                process.assignment, process.last_attempt = assignment, attempt
                process.earlier_kernel_kills = kernel_memory_kills()
        except OSError as error:
            self._on_event(Finished(attempt, Failed("system", f"Cannot start a task process: {error}")))
        else:
            process.send(assignment)

    def cancel(self, attempt: str) -> None:
        """When this returns, the attempt writes nothing more."""
        with self._lock:
            running = [p for p in self._processes if p.assignment and p.assignment.attempt == attempt]
            self._retire(running)
        for process in running:
            process.wait()
        self.release([attempt])

    def release(self, attempts: Iterable[str]) -> None:
        for attempt in attempts:
            output_path(self._folder, attempt).unlink(missing_ok=True)
            shutil.rmtree(self._folder / attempt, ignore_errors=True)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            processes = list(self._processes)
            self._retire(processes)
        for process in processes:
            process.wait()
            process.join(_LISTENER_EXIT_SECONDS)

    def printed(self, process: TaskProcess, lines: bytes) -> None:
        self._on_print(process.last_attempt, lines)

    def reported(self, process: TaskProcess, report: Report) -> None:
        with self._lock:
            if process.assignment is None:
                return
            if isinstance(report, Finished):
                process.assignment = None
                if process.stopped_at_bytes is not None:
                    self._retire([process])
        self._on_event(report)

    def died(self, process: TaskProcess, status: int, stack: str) -> None:
        with self._lock:
            if process not in self._processes:
                return
            self._processes.remove(process)
        if (assignment := process.assignment) is None:
            return
        by_kernel = status == -signal.SIGKILL and kernel_memory_kills() > process.earlier_kernel_kills
        if by_kernel or process.stopped_at_bytes is not None:
            failure = deaths.out_of_memory(assignment.task, process.stopped_at_bytes, self._memory_bytes)
        else:
            failure = deaths.crash(assignment.task, status, stack)
        self.release([assignment.attempt])
        self._on_event(Finished(assignment.attempt, failure))

    def _spawn(self) -> TaskProcess:
        self._processes.append(TaskProcess(self._setup, self._env, self))
        return self._processes[-1]

    def _retire(self, processes: Iterable[TaskProcess]) -> None:
        for process in processes:
            self._processes.remove(process)
            process.assignment = None
            process.kill()

    def _watch_memory(self) -> None:
        if self._closed.wait(_FIRST_MEMORY_CHECK_SECONDS):
            return
        from kubereduce.supervisor.memory import MemoryMeter

        meter = MemoryMeter()
        while not self._closed.wait(_MEMORY_CHECK_SECONDS):
            with self._lock:
                processes = {process.pid: process for process in self._processes}
            if used := meter.measure(processes):
                largest = max(used, key=used.__getitem__)
                too_much = self._total_memory is not None and sum(used.values()) > self._total_memory
                if too_much or used[largest] > process_memory_limit(self._memory_bytes):
                    self._stop_for_memory(processes[largest], used[largest])

    def _stop_for_memory(self, process: TaskProcess, used_bytes: int) -> None:
        with self._lock:
            if process.assignment:
                process.stopped_at_bytes = used_bytes
                process.kill()
            elif process in self._processes:
                self._retire([process])
        process.wait()  # until its memory is free, another would be blamed for it
