"""Telling the job's own errors from ours, and wording them for its author."""

import errno
import traceback
from pathlib import Path

import kubereduce
from kubereduce.errors import KubereduceError
from kubereduce.formats.interface import InputError
from kubereduce.jobs.model import CommandFailed, InvalidJob
from kubereduce.tasks import Failed

_OUR_FILES = (f"{Path(kubereduce.__file__).parent}/", "<frozen importlib")
_MAX_MESSAGE_CHARS = 16_000


class CodeError(KubereduceError):
    """Says where the job's code failed. Its cause, if it has one, is what that code raised."""


def describe(error: BaseException) -> Failed:
    cause = error.__cause__
    if isinstance(error, MemoryError) or isinstance(cause, MemoryError):
        return Failed("memory", "The task ran out of memory.")
    if isinstance(error, InputError | InvalidJob):
        return Failed("input", _shortened(str(error)))
    if isinstance(error, CommandFailed):
        return Failed("code", _shortened(str(error)))
    if isinstance(error, CodeError):
        return Failed("code", _shortened(f"{error}:\n{own_traceback(cause)}" if cause else f"{error}."))
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Failed("system", f"The disk is full: {error}")
    if isinstance(error, OSError | KubereduceError):
        return Failed("system", _shortened(str(error)))
    return Failed("system", _shortened("".join(traceback.format_exception(error))))


def own_traceback(error: BaseException) -> str:
    """The traceback without our frames."""
    report = traceback.TracebackException.from_exception(error)
    pending = [report]
    while pending:
        each = pending.pop()
        each.stack[:] = [frame for frame in each.stack if not frame.filename.startswith(_OUR_FILES)]
        pending += filter(None, [each.__cause__, each.__context__, *(each.exceptions or [])])
    return "".join(report.format()).rstrip()


def _shortened(message: str) -> str:
    message = message.encode(errors="backslashreplace").decode()
    if len(message) <= _MAX_MESSAGE_CHARS:
        return message
    return f"{message[: _MAX_MESSAGE_CHARS // 2]}\n...\n{message[-_MAX_MESSAGE_CHARS // 2 :]}"
