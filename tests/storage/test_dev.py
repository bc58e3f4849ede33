import signal
import subprocess
from contextlib import contextmanager

import psutil
import pytest

from tests.storage.helpers import COMMAND, fs, fs_json, until


@contextmanager
def running(folder, *options):
    with subprocess.Popen([*COMMAND, "dev", folder, *options], stdout=subprocess.PIPE, text=True) as dev:
        try:
            assert "ready" in dev.stdout.readline()
            yield dev
        finally:
            dev.terminate()


def refusal(folder, *options):
    run = subprocess.run([*COMMAND, "dev", folder, *options], capture_output=True, text=True)
    assert run.stdout == ""
    return run.returncode, run.stderr


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def folder(tmp_path, monkeypatch):
    path = tmp_path / ("a long name, with spaces " * 5)
    monkeypatch.setenv("KUBEREDUCE_DFS", str(path))
    return path


def test_dev_keeps_its_files_and_options_and_leaves_no_process_however_it_ends(folder):
    with running(folder, "--chunkservers", "2", "--chunk-size", "4") as dev:
        children = psutil.Process(dev.pid).children()
        assert len(children) == 3
        assert [each for child in children for each in child.net_connections("inet")] == []
        assert "already running" in refusal(folder)[1]
        fs("put", "-", "/before", stdin=b"123456")
        next(child for child in children if "kubereduce.master" in child.cmdline()).kill()
        assert fs("cat", "/before").stdout == "123456"
        children = psutil.Process(dev.pid).children()
        dev.kill()
    until(lambda: all(map(is_gone, children)))

    with running(folder) as dev:
        children = psutil.Process(dev.pid).children()
        fs("append", "/before", stdin=b"78901")
        chunks = fs_json("stat", "/before")["chunks"]
        assert (max(chunk["size"] for chunk in chunks), len(children)) == (4, 3)
        assert fs("cat", "/before").stdout == "12345678901"
        dev.send_signal(signal.SIGINT)
        assert dev.wait() == 0
    assert all(map(is_gone, children))
    assert "Start it with" in fs("ls", exits=1).stderr


def test_dev_says_why_it_cannot_start(folder):
    assert refusal(folder, "--chunk-size", "big")[0] == refusal(folder, "--chunk-size", "8Gi")[0] == 2
    (folder / "chunkserver-0").mkdir(parents=True)
    (folder / "chunkserver-0/volume.json").write_text('{"kubereduce_volume": 2}')
    code, message = refusal(folder, "--chunkservers", "1")
    assert (code, "has format 2" in message) == (1, True)
