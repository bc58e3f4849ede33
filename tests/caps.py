"""Caps for a test marked `fuzz`: a parser that loops or hoards fails its test, and spares the machine."""

import resource
import signal
import time
from contextlib import contextmanager

import psutil
import pytest

_CHECK_SECONDS = 0.02
_UNWIND_SECONDS = 5  # or a cap would trip again while its failure is handled
_OUTRIGHT_BYTES = 2 << 30  # for a call into C, which no check interrupts; Arrow reserves 1 GiB at a time


@contextmanager
def capped(cpu_seconds=30, mebibytes=512):
    """Counts CPU time, so a busy machine trips nothing. `pytest.fail` gets past any `except Exception`."""
    process = psutil.Process()
    began, before = time.process_time(), process.memory_info()

    def trip(message):
        signal.setitimer(signal.ITIMER_PROF, _UNWIND_SECONDS, _CHECK_SECONDS)
        pytest.fail(message)

    def check(*_):
        if time.process_time() - began > cpu_seconds:
            trip(f"took over {cpu_seconds} s of CPU")
        if process.memory_info().rss - before.rss > mebibytes << 20:
            trip(f"took over {mebibytes} MiB of memory")

    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if soft == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (before.vms + _OUTRIGHT_BYTES, hard))
    signal.signal(signal.SIGPROF, check)
    signal.siginterrupt(signal.SIGPROF, False)
    signal.setitimer(signal.ITIMER_PROF, _CHECK_SECONDS, _CHECK_SECONDS)
    try:
        yield
    finally:
        signal.signal(signal.SIGPROF, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
