"""One task process, with all that it starts, and the thread that listens to it."""

import os
import selectors
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Protocol

from msgspec import msgpack

from kubereduce.scheduler.events import Finished
from kubereduce.sizes import KIB
from kubereduce.supervisor.channel import Assignment, Report, Setup, pack, take_message
from kubereduce.supervisor.guardian import dismiss, start_guardian

_READ_BYTES = 1024 * KIB  # more than a pipe holds, so one read empties it
_LONGEST_LINE_BYTES = 64 * KIB
_EXIT_CHECK_SECONDS = 1.0  # a fork of the process keeps its pipes open, which hides its death


class Listener(Protocol):
    def printed(self, process: "TaskProcess", lines: bytes) -> None: ...

    def reported(self, process: "TaskProcess", report: Report) -> None: ...

    def died(self, process: "TaskProcess", status: int, stack: str) -> None: ...


class TaskProcess:
    def __init__(self, setup: Setup, env: Mapping[str, str], listener: Listener) -> None:
        self.assignment: Assignment | None = None
        self.last_attempt = ""  # prints between two attempts count as the earlier one's
        self.stopped_at_bytes: int | None = None
        self.earlier_kernel_kills = 0  # for memory, of any process, when its attempt began
        self._listener = listener
        self._unsent = pack(setup)
        self._unfinished_line = b""
        self._kill_lock, self._send_lock = threading.Lock(), threading.Lock()
        self._guardian = start_guardian("kill -s KILL 0")
        their_orders, self._orders = os.pipe()
        self._reports, their_reports = os.pipe()
        self._crashes, their_crashes = os.pipe()
        self._prints, their_prints = os.pipe()
        passed = (their_orders, their_reports, their_crashes)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "kubereduce.supervisor.child", *map(str, passed)],
                stdin=subprocess.DEVNULL,
                stdout=their_prints,
                stderr=their_prints,
                pass_fds=passed,
                cwd=setup.working_directory,
                env=env,
                process_group=self._guardian.pid,
            )
        except OSError:
            self._release()
            raise
        finally:
            for descriptor in (*passed, their_prints):
                os.close(descriptor)
        self.pid = self._process.pid
        os.set_blocking(self._prints, False)
        os.set_blocking(self._crashes, False)
        self._thread = threading.Thread(target=self._listen, name=f"task-process-{self.pid}", daemon=True)
        self._thread.start()

    def send(self, assignment: Assignment) -> None:
        with self._send_lock, suppress(BrokenPipeError):  # the listener reports the death
            message, self._unsent = self._unsent + pack(assignment), b""
            if self._orders >= 0:
                with open(self._orders, "wb", closefd=False) as orders:
                    orders.write(message)

    def kill(self) -> None:
        with self._kill_lock:
            # Until the guardian is reaped, no other process can be given the group's number.
            if self._guardian.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._guardian.pid, signal.SIGKILL)
        self._process.kill()  # in case the job's code has moved it to another group

    def wait(self) -> None:
        self._process.wait()

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def _listen(self) -> None:
        try:
            self._relay()
        finally:
            with suppress(subprocess.TimeoutExpired):  # its own status says more than our SIGKILL would
                if self.assignment:
                    self._process.wait(_EXIT_CHECK_SECONDS)
            self.kill()
            self.wait()
            self._relay_prints(to_the_end=True)
            stack = _read_ready(self._crashes) or b""
            self._release()
            self._listener.died(self, self._process.returncode, stack.decode(errors="replace"))

    def _relay(self) -> None:
        received = bytearray()
        with selectors.DefaultSelector() as selector:
            selector.register(self._reports, selectors.EVENT_READ)
            selector.register(self._prints, selectors.EVENT_READ)
            while self._process.poll() is None:
                ready = {key.fd for key, _ in selector.select(_EXIT_CHECK_SECONDS)}
                if self._prints in ready and not self._relay_prints():
                    selector.unregister(self._prints)
                if self._reports in ready:
                    if not (data := os.read(self._reports, _READ_BYTES)):
                        return
                    received += data
                    while message := take_message(received):
                        report = msgpack.decode(message, type=Report)
                        self._relay_prints(to_the_end=isinstance(report, Finished))
                        self._listener.reported(self, report)

    def _relay_prints(self, *, to_the_end: bool = False) -> bool:
        """Whole lines only, so that prints of several processes do not mix. False once the pipe is shut."""
        data = _read_ready(self._prints)
        text = self._unfinished_line + (data or b"")
        end = text.rfind(b"\n") + 1
        if end < len(text) and (to_the_end or len(text) - end > _LONGEST_LINE_BYTES):
            text += b"\n"
            end = len(text)
        self._unfinished_line = text[end:]
        if end:
            self._listener.printed(self, text[:end])
        return data != b""

    def _release(self) -> None:
        with self._kill_lock:
            dismiss(self._guardian)
        with self._send_lock:
            for descriptor in (self._orders, self._reports, self._crashes, self._prints):
                os.close(descriptor)
            self._orders = -1


def _read_ready(descriptor: int) -> bytes | None:
    try:
        return os.read(descriptor, _READ_BYTES)
    except BlockingIOError:
        return None
