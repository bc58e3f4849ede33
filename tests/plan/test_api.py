"""The operator's and users' calls, against a server that pages and throttles as Kubernetes does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from kubernetes.client import Configuration

from kubereduce.kube import api as users
from kubereduce_operator.api import Api, ApiError, open_session
from kubereduce_operator.apply import Hands
from kubereduce_operator.objects import Node
from kubereduce_operator.plan.actions import Create, Plan, WriteStatus
from tests.plan.stage import job

NODES = [f"node-{number}" for number in range(600)]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        query = parse_qs(urlsplit(self.path).query)
        start = int(query.get("continue", [0])[0])
        end = start + int(query["limit"][0])
        items = [{"metadata": {"name": name}} for name in NODES[start:end]]
        self.reply(200, {"items": items, "metadata": {"continue": str(end)} if end < len(NODES) else {}})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.throttled:
            self.server.throttled -= 1
            self.reply(429, {"message": "Too many requests."}, {"Retry-After": "0"})
        else:
            self.server.made.append(body)
            self.reply(201, body)

    def do_PATCH(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(404, {"message": "not found"})

    def reply(self, status, body, headers=()):
        self.send_response(status)
        for header in dict(headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.made = []
        server.api = Api(open_session(Configuration(f"http://127.0.0.1:{server.server_port}"), 1))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_users_throttled_request_is_tried_again(server, tmp_path, monkeypatch):
    kubeconfig = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "k"}}],
        "clusters": [{"name": "k", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    server.throttled = 2
    assert users.Api().request("POST", "/jobs", dict, {"kind": "Job"}) == {"kind": "Job"}


def test_a_list_is_read_to_its_last_page(server):
    assert [node.name for node in server.api.find("Node", Node)] == NODES


def test_a_throttled_write_is_tried_again_and_in_the_end_gives_the_servers_words(server):
    server.throttled = 2
    server.api.create({"kind": "Pod"})
    assert server.made == [{"kind": "Pod"}]
    server.throttled = 99
    with pytest.raises(ApiError, match="Too many requests"):
        server.api.create({"kind": "Pod"})


def test_a_pass_over_a_job_that_was_deleted_meanwhile_ends_quietly(server):
    server.throttled, deleted = 0, job()
    plan = Plan([WriteStatus(deleted.status), Create({"kind": "Pod"})], 10)
    assert Hands(server.api, deleted).carry_out(plan) is None
    assert server.made == []
