"""Each cap on a fuzz test can trip."""

import os
import sys
from contextlib import suppress

import psutil
import pytest


@pytest.mark.fuzz(cpu_seconds=0.1)
def test_a_loop_is_stopped_though_it_swallows_errors():
    with pytest.raises(pytest.fail.Exception, match=r"over 0\.1 s of CPU"):
        while True:
            with suppress(Exception):
                int("x")


@pytest.mark.fuzz(mebibytes=16)
def test_a_hoard_is_stopped():
    hoard = []
    with pytest.raises(pytest.fail.Exception, match="over 16 MiB"):
        while True:
            hoard.append(os.urandom(1 << 20))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts mapped memory as data")
@pytest.mark.fuzz
def test_one_huge_allocation_is_refused():
    with pytest.raises(MemoryError):
        bytes(psutil.Process().memory_info().vms + (3 << 30))
