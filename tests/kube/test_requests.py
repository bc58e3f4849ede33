"""What a laptop and the operator ask of an API server, and what they make of its answers."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from kubernetes.client import Configuration

from kubereduce.errors import KubereduceError
from kubereduce.kube.api import Api
from kubereduce.kube.cluster import find_cluster
from kubereduce.kube.job import SUBMISSION_LABEL, ClusterJob
from kubereduce.kube.session import operator_session, user_session
from kubereduce.rpc.errors import Unreachable
from kubereduce_operator.__main__ import wait_for_definitions
from kubereduce_operator.apply import Hands
from kubereduce_operator.objects import Node
from kubereduce_operator.plan.actions import Announce, Create, Plan, WriteStatus
from tests.plan.stage import job

THROTTLED, ABSENT, TAKEN = ((status, {"message": f"Status {status}"}) for status in (429, 404, 409))
JOBS = "/apis/kubereduce.dev/v1alpha1/namespaces/team/mapreducejobs"


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = dict(parse_qsl(url.query))
        self.server.asked.append((self.command, url.path, query, json.loads(body or "null")))
        status, reply = self.server.replies.pop(0)
        self.send_response(status if self.headers["Authorization"] == "Bearer ours" else 401)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = answer  # noqa: N815


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Gives the `replies` in order, and notes what it was `asked`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, host = [], f"http://127.0.0.1:{server.server_port}"
        kubeconfig = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u", "namespace": "team"}}],
            "clusters": [{"name": "k", "cluster": {"server": host}}],
            "users": [{"name": "u", "user": {"token": "ours"}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        server.api = Api(operator_session(Configuration(host, api_key={"BearerToken": "Bearer ours"}), 1))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def page(*items, **metadata):
    return 200, {"items": items, "metadata": metadata}


def test_a_list_is_read_to_its_last_page(server):
    server.replies = [
        page({"metadata": {"name": "a"}}, **{"continue": "x+/="}),
        page({"metadata": {"name": "b"}}),
    ]
    assert [node.name for node in server.api.find("Node", Node, "role in (a,b)")] == ["a", "b"]
    assert server.asked[1][2] == {"labelSelector": "role in (a,b)", "limit": "250", "continue": "x+/="}


def test_a_throttled_write_is_tried_again_and_in_the_end_gives_the_servers_words(server):
    for api in (server.api, Api(*user_session())):
        server.replies = [THROTTLED, THROTTLED, (201, {"made": True}), *[THROTTLED] * 4]
        assert api.create({"kind": "Pod"}) == {"made": True}
        with pytest.raises(Unreachable, match="Status 429"):
            api.create({"kind": "Pod"})


def test_a_pass_over_a_job_that_was_deleted_meanwhile_ends_quietly(server):
    server.replies, deleted = [ABSENT], job()
    plan = Plan([WriteStatus(deleted.status), Create({"kind": "Pod"})], 10)
    assert Hands(server.api, deleted).carry_out(plan) is None
    assert len(server.asked) == 1


def test_a_pass_goes_on_without_its_event_and_tells_of_a_refused_pod_in_the_servers_words(server):
    server.replies = [(500, {"message": "down"}), (403, {"message": "exceeded quota"})]
    refusal = Hands(server.api, job()).carry_out(Plan([Announce("A", "a"), Create({"kind": "Pod"})], 10))
    assert (refusal.message, refusal.invalid) == ("exceeded quota", False)


def test_the_operator_waits_until_both_definitions_are_served(server, monkeypatch):
    monkeypatch.setattr("kubereduce_operator.__main__.time", SimpleNamespace(sleep=lambda _: None))
    group = 200, {"groups": [{"name": "kubereduce.dev"}]}
    kinds = [{"name": "dfsclusters"}, {"name": "mapreducejobs"}]
    one, both = (200, {"resources": kinds[:1]}), (200, {"resources": kinds})
    server.replies = [(200, {"groups": []}), group, ABSENT, group, one, group, both]
    wait_for_definitions(server.api.session)
    assert server.replies == []


def test_a_laptop_finds_its_cluster_or_is_told_what_is_missing(server):
    dfs = {"metadata": {"name": "dfs"}, "spec": {"masters": {"replicas": 1}}}
    server.replies = [page(dfs), ABSENT, ABSENT, (403, {"message": "No"})]
    cluster = find_cluster()
    assert (cluster.name, cluster.api.namespace, cluster.master_count) == ("dfs", "team", 1)
    for call, cause in [(cluster.connect, "no Secret"), (find_cluster, "Helm"), (find_cluster, "the rights")]:
        with pytest.raises(KubereduceError, match=cause):
            call()


def test_a_submission_knows_its_own_job_from_another_of_its_name_and_deletes_only_that(server):
    def stored(token):
        return 200, {"metadata": {"uid": f"uid-{token}", "labels": {SUBMISSION_LABEL: token}}}

    manifest = {"kind": "MapReduceJob", "metadata": {"name": "count", "labels": {SUBMISSION_LABEL: "ours"}}}
    submitted = ClusterJob(Api(*user_session()), manifest, print)
    server.replies = [TAKEN, stored("theirs"), TAKEN, stored("ours"), TAKEN]
    with pytest.raises(KubereduceError, match="A job named count exists"):
        submitted.check()
    assert server.asked[0][2]["dryRun"] == "All"
    submitted.create()
    assert "dryRun" not in server.asked[2][2]
    submitted.delete()
    assert server.asked[-1] == ("DELETE", f"{JOBS}/count", {}, {"preconditions": {"uid": "uid-ours"}})
