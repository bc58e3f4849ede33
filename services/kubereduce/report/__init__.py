"""A job's report: what happened, and what cost most."""

import time

from kubereduce.report.run import Run
from kubereduce.report.text import render_text
from kubereduce.scheduler.history import History


def summary(history: History) -> str:
    """For a terminal, with no final line break."""
    return render_text(Run.of(history, time.time()))


def page(history: History) -> str:
    """One HTML page that needs no other file. Write it as UTF-8."""
    from kubereduce.report.html import render_page  # matplotlib is slow to import

    return render_page(Run.of(history, time.time()))
