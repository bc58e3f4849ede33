"""Servers' logs: one JSON line an event on standard error, so that log stores need no parser."""

import json
import logging
import math
import os
import sys
import threading
from datetime import UTC, datetime

from kubereduce.errors import OptionError

LEVEL_VARIABLE = "KUBEREDUCE_LOG_LEVEL"
_LEVELS = ("debug", "info", "warning", "error")
_OUR_PACKAGES = ("kubereduce", "kubereduce_operator", "__main__")


class Log:
    """`event` is a fixed phrase that people can search for; what varies goes in the fields."""

    def __init__(self, name: str) -> None:
        self._logger = logging.getLogger(name)

    def debug(self, event: str, /, **fields: object) -> None:
        self._logger.debug(event, extra={"fields": fields})

    def info(self, event: str, /, **fields: object) -> None:
        self._logger.info(event, extra={"fields": fields})

    def warning(self, event: str, /, **fields: object) -> None:
        self._logger.warning(event, extra={"fields": fields})

    def error(self, event: str, /, **fields: object) -> None:
        self._logger.error(event, extra={"fields": fields})

    def exception(self, event: str, /, **fields: object) -> None:
        """An error, with the traceback of the exception that is being handled."""
        self._logger.exception(event, extra={"fields": fields})


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": _plain(record.getMessage()),
            "logger": record.name,
        }
        for name, value in getattr(record, "fields", {}).items():
            line[f"{name}_" if name in line else name] = _plain(value)
        if record.exc_info:
            line["traceback"] = _plain(self.formatException(record.exc_info))
        return json.dumps(line)


def _plain(value: object) -> object:
    """A value that JSON can hold. A file name may carry lone surrogates, which UTF-8 cannot."""
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    return str(value).encode(errors="backslashreplace").decode()


def configure() -> None:
    """Call once, first in a server's main. Libraries log only their warnings, in the same form."""
    level = os.environ.get(LEVEL_VARIABLE, "info").lower()
    if level not in _LEVELS:
        raise OptionError(f"{LEVEL_VARIABLE} is {level!r}; it must be one of {', '.join(_LEVELS)}")
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in _OUR_PACKAGES:
        logging.getLogger(package).setLevel(level.upper())
    sys.excepthook = lambda _kind, error, _traceback: _log_uncaught(error)
    threading.excepthook = lambda failure: _log_uncaught(failure.exc_value)


def _log_uncaught(error: BaseException | None) -> None:
    if not isinstance(error, SystemExit):
        logging.getLogger("kubereduce").critical("uncaught error", exc_info=error)
