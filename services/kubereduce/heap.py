"""Gives a server's freed memory back, since a pod is charged for what glibc keeps after a burst of work."""

import ctypes
import threading
import time

_EVERY_SECONDS = 2.0
_M_ARENA_MAX = -8  # from malloc.h


def keep_trimmed() -> None:
    """Call it before other threads start."""

    def trim_for_ever() -> None:
        while True:
            time.sleep(_EVERY_SECONDS)
            libc.malloc_trim(0)

    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):  # macOS has none
        libc.mallopt(_M_ARENA_MAX, 1)  # a trim leaves the free end of each thread's own arena in place
        threading.Thread(target=trim_for_ever, name="heap", daemon=True).start()
