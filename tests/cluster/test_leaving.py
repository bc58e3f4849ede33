"""A worker leaves when it is told to, whatever it is waiting for, and takes what its job staged along."""

import ctypes
import signal
import socket
import sys
from functools import partial

import fsspec
import psutil
import pytest

from tests.formats.s3 import Bucket, serve_s3

HELD = """
def mapper(offset, line):
    gate("never")
    yield line, 1
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs tgkill")
def test_sigterm_ends_a_worker_though_it_lands_on_another_thread(operator, dfs, dfs_folder, gates):
    dfs.pipe_file(f"{dfs_folder}/in", b"one\n")
    job = operator.apply(gates.code(HELD), [f"{dfs_folder}/in"], f"{dfs_folder}/out", params=gates.params)
    worker = job.worker("a")
    gates.reached("never")
    pid = worker.process.pid
    others = {thread.id for thread in psutil.Process(pid).threads()} - {pid}

    for thread in others:  # some block it
        ctypes.CDLL(None).tgkill(pid, thread, signal.SIGTERM)
    assert worker.exit_code() == 0


def test_sigterm_ends_a_worker_that_waits_for_pip(operator, dfs_folder):
    with socket.create_server(("127.0.0.1", 0)) as index:
        index.settimeout(120)
        requirements = f"--no-index\n--find-links http://127.0.0.1:{index.getsockname()[1]}/\nslow\n"
        env = {"PIP_TIMEOUT": "999", "PIP_RETRIES": "0", "no_proxy": "127.0.0.1"}
        worker = operator.apply("", ["/in"], f"{dfs_folder}/out", requirements=requirements, env=env).worker(
            "a"
        )
        with index.accept()[0]:
            worker.process.terminate()
            assert worker.exit_code() == 0


def test_what_a_deleted_job_staged_in_a_bucket_goes(operator, dfs, dfs_folder, gates):
    dfs.pipe_file(f"{dfs_folder}/in", b"one\n")
    with serve_s3("127.0.0.1") as server:
        bucket = Bucket(server)
        job = operator.apply(gates.code(HELD), [f"{dfs_folder}/in"], f"{bucket.url}/out", params=gates.params)
        worker = job.worker("a")
        gates.reached("never")
        staged = partial(fsspec.filesystem("s3", use_listings_cache=False).find, bucket.url)
        assert staged()

        job.forget()
        worker.process.terminate()

        assert worker.exit_code() == 0
        assert not staged()
