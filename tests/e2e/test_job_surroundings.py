"""A job reaches an S3 server and a package index. Both run in this test, on the lab's own network."""

import os
import secrets
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fsspec

from tests.cluster.wheels import make_wheel
from tests.e2e.sites import wait_for
from tests.formats.s3 import Bucket, serve_s3

JOB = """
from kubereduce import Sum
from shouting import shout

def mapper(offset, line):
    yield shout(line), 1

reducer = Sum
"""
FAILS_AFTER_WRITING = """
def mapper(offset, line):
    assert line != "pear", "no pears"
    yield line, 1
"""


@contextmanager
def serve_index(host, folder):
    with ThreadingHTTPServer((host, 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://{host}:{server.server_port}/"
        finally:
            server.shutdown()


def test_s3_with_keys_from_a_secret_and_packages_from_an_index(site, lab, tmp_path):
    # The lab runs this test beside its API server, so pods reach it at that address.
    address = "jsonpath={.endpoints[0].addresses[0]}"
    host = site.kubectl("get", "endpointslice/kubernetes", "-n", "default", "-o", address).stdout
    (tmp_path / "shouting").mkdir()
    make_wheel(tmp_path / "shouting", "shouting", "shout = str.upper\n", requires="numpy")
    with serve_s3(host) as server, serve_index(host, tmp_path) as index:
        bucket = Bucket(server)
        bucket.store("in/a.txt", b"apple\nfig\napple\n")
        bucket.store("in/b.txt", b"pear\n")
        secret = f"s3-{secrets.token_hex(3)}"
        keys = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
        site.request("POST", "secrets", {"metadata": {"name": secret}, "stringData": keys})
        fields = {"envFrom": [secret], "workers": 1, "splitSize": 16}
        requirements = f"--index-url {index}\n--trusted-host {host}\nshouting==1.0\n"
        for name, code, more in (
            ("s3", JOB, {"requirements": requirements}),
            ("s3-fails", FAILS_AFTER_WRITING, {}),
        ):
            output = {"path": f"{bucket.url}/{name}"}
            site.apply_job(name, code, [f"{bucket.url}/in"], output=output, **fields, **more)

        status = site.wait_job("s3")["status"]
        s3 = fsspec.filesystem("s3", use_listings_cache=False)
        assert s3.cat_file(f"{bucket.url}/s3/part-00000") == b"APPLE\t2\nFIG\t1\nPEAR\t1\n"
        assert [path.rpartition("/")[2] for path in s3.find(f"{bucket.url}/s3")] == ["_SUCCESS", "part-00000"]
        assert status["locality"]["remote"] == 21

        assert site.wait_job("s3-fails", "Failed")["status"]["maps"]["done"] == 1
        wait_for("the failed job's staged files to go", lambda: not s3.find(f"{bucket.url}/s3-fails"))
