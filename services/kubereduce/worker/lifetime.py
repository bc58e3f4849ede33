"""Lets SIGTERM end a worker whatever it is waiting for, and bounds the time that it takes to leave."""

import faulthandler
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

Result = TypeVar("Result")

_LEAVING_SECONDS = 30


class Stopped(Exception):
    """A signal has asked the worker to leave."""


class Lifetime:
    """A Python handler would run only once the main thread woke. The wake-up pipe is written at once."""

    def __init__(self) -> None:
        self._stop: Future[Any] = Future()
        self._signals, wake_up = os.pipe()
        os.set_blocking(wake_up, False)
        signal.set_wakeup_fd(wake_up)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        threading.Thread(target=self._await_signal, daemon=True).start()

    def run(self, *calls: Callable[[], Result]) -> Result:
        """The outcome of the first call to end, or Stopped. The other calls run on until the process ends."""
        running = map(ThreadPoolExecutor(len(calls)).submit, calls)
        ended, _ = wait([self._stop, *running], return_when=FIRST_COMPLETED)
        result: Result = ended.pop().result()
        return result

    def _await_signal(self) -> None:
        os.read(self._signals, 1)
        faulthandler.dump_traceback_later(_LEAVING_SECONDS, exit=True)
        self._stop.set_exception(Stopped())
