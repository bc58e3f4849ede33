"""Runs a server's module for `kubereduce dev`, and ends with its parent, however that ends."""

import os
import runpy
import sys
import threading


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # the parent holds the pipe's other end, and never writes
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
