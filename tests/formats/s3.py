"""An S3 server on loopback that can be told to fail."""

import os
import secrets
import threading
from contextlib import contextmanager

import pytest


class Flaky:
    """Answers the next few requests of a method with a server error."""

    def __init__(self, app):
        self._app = app
        self.failures = {}

    def __call__(self, environ, start_response):
        method = environ["REQUEST_METHOD"]
        if not self.failures.get(method):
            return self._app(environ, start_response)
        self.failures[method] -= 1
        environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        start_response("503 Slow Down", [("Content-Type", "application/xml")])
        return [b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"]


@contextmanager
def serve_s3(host="127.0.0.1"):
    """While it runs, this process and its children reach it, with fake keys, as s3://."""
    from moto.server import create_backend_app
    from s3fs import S3FileSystem
    from werkzeug.serving import make_server

    flaky = Flaky(create_backend_app("s3"))
    server = make_server(host, 0, flaky, threaded=True)
    thread = threading.Thread(target=server.serve_forever)
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://{host}:{server.server_port}",
            "AWS_ACCESS_KEY_ID": "fake",
            "AWS_SECRET_ACCESS_KEY": "fake",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": host,
            "no_proxy": host,
        }.items():
            monkeypatch.setenv(name, value)
        S3FileSystem.clear_instance_cache()
        thread.start()
        try:
            yield flaky
        finally:
            S3FileSystem.clear_instance_cache()
            server.shutdown()
            thread.join()


class Bucket:
    def __init__(self, server):
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.s3.models import s3_backends

        self.server = server
        self._name = f"bucket-{secrets.token_hex(4)}"
        self.url = f"s3://{self._name}"
        self._backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self._backend.create_bucket(self._name, "us-east-1")

    def store(self, key, content):
        """Without a request, which is far faster."""
        return self._backend.put_object(self._name, key, content)
