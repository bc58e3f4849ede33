"""A task process: `python -m kubereduce.supervisor.child ORDERS_FD REPORTS_FD CRASH_FD`."""

import faulthandler
import gc
import os
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import IO

from msgspec import msgpack

from kubereduce.scheduler.events import Finished, Progressed
from kubereduce.supervisor import nesting
from kubereduce.supervisor.channel import LENGTH, Assignment, Setup, pack
from kubereduce.tasks import Failed, Outcome, Stats

_PROGRESS_SECONDS = 0.25


class _Reporter:
    def __init__(self, reports: IO[bytes]) -> None:
        self._reports = reports
        self._lock = threading.Lock()
        self._current: Progressed | None = None
        threading.Thread(target=self._tell_progress, daemon=True).start()

    def begin(self, attempt: str) -> Stats:
        self._current = Progressed(attempt, Stats())
        return self._current.stats

    def finish(self, attempt: str, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            outcome = Failed(outcome.cause, outcome.message.encode(errors="backslashreplace").decode())
        try:
            message = pack(Finished(attempt, outcome))
        except (UnicodeEncodeError, OverflowError, TypeError) as error:
            rule = "Names of files and counters must be valid Unicode, and counters must fit in 64 bits"
            message = pack(Finished(attempt, Failed("input", f"{rule}: {error!r}")))
        with self._lock:
            self._current = None
            self._send(message)

    def _tell_progress(self) -> None:
        while True:
            time.sleep(_PROGRESS_SECONDS)
            with self._lock:
                if self._current:
                    self._send(pack(self._current))

    def _send(self, message: bytes) -> None:
        self._reports.write(message)
        self._reports.flush()


def _receive(orders: IO[bytes]) -> bytes:
    header = orders.read(LENGTH.size)
    if not header:
        sys.exit(0)
    return orders.read(LENGTH.unpack(header)[0])


def _flush_prints() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):  # the job may have closed or replaced it
            stream.flush()


def _serve(orders: IO[bytes], reports: IO[bytes]) -> None:
    # Imports make many objects and no garbage; collecting meanwhile only slows the start.
    gc.disable()
    from kubereduce.supervisor.session import Session

    gc.freeze()
    gc.enable()
    session = Session(msgpack.decode(_receive(orders), type=Setup))
    reporter = _Reporter(reports)
    while True:
        assignment = msgpack.decode(_receive(orders), type=Assignment)
        with nesting.running_job_code():
            outcome = session.run(assignment.attempt, assignment.task, reporter.begin(assignment.attempt))
        _flush_prints()
        reporter.finish(assignment.attempt, outcome)


def main() -> None:
    orders, reports, crashes = descriptors = [int(argument) for argument in sys.argv[1:]]
    del sys.argv[1:]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    faulthandler.enable(crashes, all_threads=False)
    sys.stdout = sys.stderr  # line-buffered, and able to print any string
    with suppress(OSError):  # where the kernel kills one process for memory, let it be this one
        Path("/proc/self/oom_score_adj").write_text("1000")
    status = 1
    try:
        _serve(os.fdopen(orders, "rb"), os.fdopen(reports, "wb"))
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 1
    except BaseException:
        traceback.print_exc()
    _flush_prints()
    os._exit(status)  # threads of the job's own must not keep the process alive


if __name__ == "__main__":
    main()
