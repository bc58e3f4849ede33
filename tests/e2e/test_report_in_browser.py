"""The report's page, as headless Chromium builds and draws it. No cluster."""

import html
import os
import subprocess
import sys

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from kubereduce import report
from kubereduce.report.charts import BLUE, GREEN, PINK, RED
from tests.report.simulated import SPLIT, simulate

HOT_KEY = "<script>document.write(6*7+'ran')</script><img src=x>$^{$"
SKEWED_JOB = f"""
import time

def mapper(offset, line):
    yield {HOT_KEY!r} if int(line) % 10 else line, 1

def reducer(key, ones):
    total = sum(ones)
    if total > 1:
        time.sleep(3)
    yield key, total
"""


def browse(page):
    """The document once it has loaded, and the pixels of its first screen."""
    picture = page.with_suffix(".png")
    command = [
        *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        f"--user-data-dir={page.parent / 'profile'}",
        *("--window-size=1200,1100", f"--screenshot={picture}", "--dump-dom", page.as_uri()),
    ]
    document = subprocess.run(command, capture_output=True, text=True, check=True, timeout=200).stdout
    return document, imread(picture)[:, :, :3]


def area(pixels, colour):
    return int((np.abs(pixels - to_rgb(colour)).max(axis=2) < 0.02).sum())


def test_a_real_skewed_job_shows_its_hot_key_as_text(tmp_path):
    (tmp_path / "job.py").write_text(SKEWED_JOB)
    (tmp_path / "in.txt").write_text("".join(f"{number}\n" for number in range(10_000)))
    options = ["-o", "out", "--workers", "2", "--reducers", "4", "--report", "report.html"]
    subprocess.run(
        [sys.executable, "-m", "kubereduce", "run", "job.py", "in.txt", *options], cwd=tmp_path, check=True
    )

    document, pixels = browse(tmp_path / "report.html")

    assert f'{html.escape(HOT_KEY, quote=False)}" has 9,000 records, 90% of all' in document
    assert not any(sign in document for sign in ("<script", "<img", "42ran"))
    assert area(pixels, GREEN) > 2000  # the long reduce task
    assert area(pixels, RED) > 2000  # its partition


def test_a_lost_worker_shows_among_ten_thousand_tasks(tmp_path):
    workers = [f"worker-{number}" for number in range(20)]
    history = simulate(
        files=[("/a", SPLIT)] * 10_000, reducers=200, workers=workers, lose=[("worker-7", 301)]
    )
    (tmp_path / "report.html").write_text(report.page(history), encoding="utf-8")

    document, pixels = browse(tmp_path / "report.html")

    assert "worker-7 on node-7 was lost at 5 min 1 s" in document
    assert area(pixels, BLUE) > 100_000
    assert area(pixels, PINK) > 2000  # the output that went with it
