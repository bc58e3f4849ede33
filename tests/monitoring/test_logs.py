"""A server's standard error is one JSON object a line, whatever happens."""

import json
import os
import subprocess
import sys

START = """import logging, threading
from kubereduce import logs
logs.configure()
log = logs.Log(__name__)
"""


def run(code, level="info"):
    env = {**os.environ, "KUBEREDUCE_LOG_LEVEL": level}
    return subprocess.run(
        [sys.executable, "-c", START + code], env=env, capture_output=True, text=True
    ).stderr


def events(code, level="info"):
    return [json.loads(line) for line in run(code, level).splitlines()]


def test_fields_of_any_type_or_name_stay_on_their_line():
    (event,) = events(r"log.info('100% done', path='a\nb\u2028\udc80', level=7, ids={1}, ratio=float('nan'))")
    assert event.pop("time").endswith("+00:00")
    assert event == {
        "level": "info",
        "event": "100% done",
        "logger": "__main__",
        "path": "a\nb\u2028\\udc80",
        "level_": 7,
        "ids": [1],
        "ratio": "nan",
    }


def test_libraries_tell_only_their_warnings():
    code = (
        "k = logging.getLogger('kopf'); k.info('chatter'); k.warning('lost %s', 'watch'); log.debug('ours')"
    )
    assert [event["event"] for event in events(code)] == ["lost watch"]
    assert [event["event"] for event in events(code, "debug")] == ["lost watch", "ours"]


def test_a_crash_in_any_thread_is_one_event_with_its_traceback():
    in_thread, in_main = events("t = threading.Thread(target=lambda: 1 / 0); t.start(); t.join(); {}['key']")
    assert "ZeroDivisionError" in in_thread["traceback"]
    assert "KeyError: 'key'" in in_main["traceback"]


def test_a_wrong_level_is_named():
    assert "KUBEREDUCE_LOG_LEVEL is 'loud'" in run("", level="loud")
