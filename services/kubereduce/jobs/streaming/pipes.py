"""Running a command over some text. One loop serves its three pipes, so that none of them can stall it."""

import fcntl
import os
import re
import selectors
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from io import FileIO
from pathlib import Path
from typing import IO

from kubereduce.jobs.context import task
from kubereduce.jobs.model import CommandFailed
from kubereduce.sizes import KIB, MIB

STOPPED_EARLY = "streaming.commands_that_left_input_unread"

_PIPE_BYTES = MIB
_TRICKLE_BYTES, _PAUSE_SECONDS = 32 * KIB, 0.001
_LONGEST_MESSAGE_BYTES, _SHOWN_BYTES = 64 * KIB, 3 * KIB
_REPORT = re.compile(
    rb"^reporter:(?:status:.*|counter: *([^,\n]*),([^,\n]*),([-+]?\d+)[ \r]*)\n", re.MULTILINE
)
_HINTS = {
    127: " If it is a script of yours, ship it with --file.",
    141: " That is SIGPIPE: in place of `head -N`, `sed -n 1,Np` reads all its input.",
}
# SIGPIPE (141) in the last pipeline only says that a later command, such as `head`, had read enough. But that
# status also hides an earlier command's, in a subshell too, and skips what follows `&&`, where no trap runs.
_EXCUSING_SIGPIPE = (
    "_unmask() { _failed=${*:2}; "
    "[[ $1 != 141 ]] || for _each; do ((_each == 0 || _each == 141)) || exit $_each; done; }; "
    "_end() { [[ $1 = 141 && ${!#} = 0 ]] || exit $1; }; "
    "set -E; trap '_unmask $? ${PIPESTATUS[*]}' ERR; trap '_statuses=$_failed _failed=' DEBUG; "
    "{ %s\n\n}; _end $? $_statuses"
)


@dataclass(frozen=True)
class Command:
    line: str  # for `bash -c`
    folder: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    good_statuses: range = range(1)

    @property
    def script(self) -> str:
        return _EXCUSING_SIGPIPE % self.line if "|" in self.line else self.line


def pipe(command: Command, texts: Iterable[bytes], env: Mapping[str, str], name: str) -> Iterator[bytes]:
    """The command's output, in pieces of whole lines. `name` says whose command it is, for messages."""
    reading, writing = os.pipe()
    # We hold the reading end too, so that what the command did not read is still there to be seen.
    with FileIO(reading) as unread, FileIO(writing, "w") as stdin:
        process = subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", "--", command.script],  # a failure anywhere in a pipeline counts
            bufsize=0,
            stdin=unread,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=command.folder,
            env={**env, **command.env},
        )
        messages = _Messages()
        with process:
            try:
                yield from _whole_lines(_exchange(process, stdin, iter(filter(None, texts)), messages))
            finally:
                process.kill()
        left_input = not stdin.closed or bool(unread.read(1))
    if process.returncode not in command.good_statuses:
        raise CommandFailed(f"{name} failed: `{command.line}` {_ending(process.returncode)}{messages.last()}")
    if left_input:
        task.count(STOPPED_EARLY)
        print(f"{name} left input unread: `{command.line}` {_ending(process.returncode)}", file=sys.stderr)


def _exchange(
    process: subprocess.Popen[bytes], stdin: IO[bytes], texts: Iterator[bytes], messages: "_Messages"
) -> Iterator[bytes]:
    stdout, stderr, unsent = process.stdout, process.stderr, memoryview(b"")
    assert stdout and stderr
    with selectors.DefaultSelector() as selector:
        for end in (stdin, stdout, stderr):
            _prepare(end)
            selector.register(end, selectors.EVENT_WRITE if end is stdin else selectors.EVENT_READ)
        while not stdout.closed or process.poll() is None:
            moved = 0
            for key, _ in selector.select(_PAUSE_SECONDS if stdout.closed else None):
                end = next(each for each in (stdin, stdout, stderr) if each is key.fileobj)
                if end is stdin:
                    unsent = unsent or memoryview(next(texts, b""))
                    count = os.write(key.fd, unsent) if unsent else 0
                    unsent = unsent[count:]
                else:
                    count = len(data := os.read(key.fd, _PIPE_BYTES))
                    if end is stdout:
                        yield data
                    else:
                        messages.take(data)
                moved += count
                if not count:
                    selector.unregister(end)
                    end.close()
            if moved < _TRICKLE_BYTES:  # waking for each of a command's small writes costs more than waiting
                time.sleep(_PAUSE_SECONDS)
    if not stderr.closed:  # something that the command started may hold it open
        messages.take(stderr.read(_PIPE_BYTES) or b"")
    messages.finish()


def _prepare(end: IO[bytes]) -> None:
    os.set_blocking(end.fileno(), False)
    if sys.platform == "linux":
        with suppress(PermissionError):  # past the user's allowance, the usual size will do
            fcntl.fcntl(end, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _whole_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    held: list[bytes | memoryview] = []
    size = 0
    for piece in pieces:
        size += len(piece)
        if size >= _PIPE_BYTES // 2 and (end := piece.rfind(b"\n") + 1):
            yield b"".join([*held, memoryview(piece)[:end]])
            held, size = [piece[end:]], len(piece) - end
        else:
            held.append(piece)
    if rest := b"".join(held):
        yield rest if rest.endswith(b"\n") else rest + b"\n"


def _ending(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})."
    return f"exited with status {status}.{_HINTS.get(status, '')}"


class _Messages:
    """Standard error: `reporter:` lines are for us, and the rest is passed on."""

    def __init__(self) -> None:
        self._unfinished = self._last = b""

    def take(self, data: bytes) -> None:
        text = self._unfinished + data
        end = text.rfind(b"\n") + 1
        if len(text) - end > _LONGEST_MESSAGE_BYTES:
            end = len(text)
        text, self._unfinished = text[:end], text[end:]
        for (group, counter, amount), times in Counter(_REPORT.findall(text)).items():
            if amount:
                task.count((group + b"." + counter).decode(errors="backslashreplace"), int(amount) * times)
        text = _REPORT.sub(b"", text)
        self._last = (self._last + text)[-_SHOWN_BYTES:]
        sys.stderr.write(text.decode(errors="backslashreplace"))

    def finish(self) -> None:
        if self._unfinished:
            self.take(b"\n")

    def last(self) -> str:
        text = self._last.decode(errors="backslashreplace").rstrip()
        return text and f"\nThe end of its standard error:\n{text}"
