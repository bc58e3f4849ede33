"""Lets a run clean up before a signal ends it."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """A signal that would end the process on the spot raises SystemExit instead."""
    deadly = [number for number in _STOPS if signal.getsignal(number) == signal.SIG_DFL]
    with _handling(deadly, lambda number: sys.exit(128 + number)):
        yield


@contextmanager
def holding_signals(notify: Callable[[], None]) -> Iterator[None]:
    """A signal only calls `notify`, and takes its usual effect once the block has ended."""
    held: list[int] = []

    def hold(number: int) -> None:
        held.append(number)
        notify()

    try:
        with _handling([number for number in _STOPS if callable(signal.getsignal(number))], hold):
            yield
    finally:
        if held:
            signal.raise_signal(held[0])


@contextmanager
def _handling(numbers: Iterable[int], handle: Callable[[int], None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        numbers = ()  # Python delivers signals to the main thread alone
    earlier = {number: signal.signal(number, lambda number, _: handle(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
