"""A namespace on a real cluster, driven as its users would drive it."""

import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

from kubernetes import config

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "charts/kubereduce"
WAIT_SECONDS = 300

_GROUPS = {
    "dfsclusters": "apis/kubereduce.dev/v1alpha1",
    "mapreducejobs": "apis/kubereduce.dev/v1alpha1",
    "statefulsets": "apis/apps/v1",
    "deployments": "apis/apps/v1",
    "poddisruptionbudgets": "apis/policy/v1",
}
_CLUSTER_WIDE = ("nodes", "namespaces", "persistentvolumes")


class ApiError(Exception):
    pass


def wait_for(what, check, seconds=WAIT_SECONDS, pause=0.5):
    """Returns the first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


def condition(resource, kind):
    """The condition, or {} if there is none for the present generation of the spec."""
    generation = resource["metadata"].get("generation")
    for each in resource.get("status", {}).get("conditions", []):
        if each["type"] == kind and each.get("observedGeneration", generation) == generation:
            return each
    return {}


def _run(command, check=True, text=True, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=text, **options)
    assert not check or done.returncode == 0, f"{command} exited {done.returncode}:\n{done.stderr}"
    return done


def _is_ready(pod):
    return "deletionTimestamp" not in pod["metadata"] and condition(pod, "Ready").get("status") == "True"


def _resource(kind, name, spec):
    return {"apiVersion": "kubereduce.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


class Site:
    """Its namespace enforces the `restricted` Pod Security level, and is deleted at the end."""

    open = []

    def __init__(self, image, kept=None):
        """A `kept` namespace is made once and left standing, for quick runs while developing."""
        self.image, self.kept = image, kept
        self.namespace = kept or f"{os.environ.get('E2E_PREFIX', 'e2e')}-{secrets.token_hex(3)}"
        self._client = config.new_client_from_config()

    def __enter__(self):
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        if not self.get(f"namespaces/{self.namespace}"):
            self.request("POST", "namespaces", {"metadata": {"name": self.namespace, "labels": labels}})
        Site.open.append(self)
        return self

    def __exit__(self, kind, *_):
        if kind and issubclass(kind, Exception):
            print(self.describe(), file=sys.stderr)
        Site.open.remove(self)
        if not self.kept:
            self.helm("uninstall", "kubereduce", "--ignore-not-found")
            self.request("DELETE", f"namespaces/{self.namespace}")

    # Programs. Each returns the finished process, and fails the test on an error unless check=False.

    def kubectl(self, *arguments, **options):
        return _run(["kubectl", "-n", self.namespace, *arguments], **options)

    def helm(self, *arguments, **options):
        return _run(["helm", "-n", self.namespace, *arguments], **options)

    def kubereduce(self, *arguments, **options):
        """site.kubereduce("fs", "cat", "/a"): the namespace is put in."""
        words = 1 if arguments[0] == "submit" else 2
        command = [*arguments[:words], "-n", self.namespace, *arguments[words:]]
        return _run([sys.executable, "-m", "kubereduce", *command], **options)

    def install(self, *options, verb="install", chart=CHART):
        repository, _, tag = self.image.rpartition(":")
        image = ["--set", f"image.repository={repository}", "--set", f"image.tag={tag}"]
        return self.helm(verb, "kubereduce", chart, *image, *options)

    # The API, which is far quicker than kubectl.

    def request(self, method, path, body=None, **query):
        """`path` starts with a plural, as in "pods/NAME/log". None if there is no such object."""
        plural = path.partition("/")[0]
        scope = "" if plural in _CLUSTER_WIDE else f"/namespaces/{self.namespace}"
        media = "merge-patch+json" if method == "PATCH" else "json"
        request = self._client.param_serialize(
            method,
            f"/{_GROUPS.get(plural, 'api/v1')}{scope}/{path}",
            query_params=list(query.items()),
            header_params={"Content-Type": f"application/{media}"},
            body=body,
            auth_settings=["BearerToken"],
        )
        response = self._client.call_api(*request, _request_timeout=60)
        text = response.read().decode()
        if response.status == 404 and method in ("GET", "DELETE"):
            return None
        if response.status >= 400:
            raise ApiError(text)
        return text if path.endswith(("/log", "/metrics")) else json.loads(text)

    def get(self, path):
        return self.request("GET", path)

    def patch(self, path, **fields):
        return self.request("PATCH", path, fields)

    def pods(self, component, **labels):
        """site.pods("worker", job="count"): other labels are those of kubereduce.dev."""
        wanted = [f"app.kubernetes.io/component={component}"]
        wanted += [f"kubereduce.dev/{key}={value}" for key, value in labels.items()]
        return self.request("GET", "pods", labelSelector=",".join(wanted))["items"]

    def delete_pod(self, name, grace_seconds=None):
        options = {} if grace_seconds is None else {"gracePeriodSeconds": grace_seconds}
        self.request("DELETE", f"pods/{name}", **options)

    def events(self, name):
        return self.request("GET", "events", fieldSelector=f"involvedObject.name={name}")["items"]

    def create(self, kind, name, spec):
        return self.request("POST", f"{kind.lower()}s", _resource(kind, name, spec), fieldValidation="Strict")

    def wait_condition(self, path, kind, status="True", reason=None):
        def reached():
            found = condition(self.get(path), kind)
            return found.get("status") == status and reason in (None, found["reason"]) and found

        return wait_for(f"{path} to have {kind}={status} {reason or ''}", reached)

    # Clusters and jobs

    def apply_cluster(self, name="dfs", **spec):
        wait_for("the CRDs", lambda: self.get("dfsclusters"))
        self.kubectl("apply", "-f", "-", input=json.dumps(_resource("DFSCluster", name, spec)))
        self.wait_healthy(name)

    def wait_healthy(self, name="dfs"):
        """Every server is up to date and serves, and every chunk has its copies."""

        def healthy():
            cluster = self.get(f"dfsclusters/{name}")
            settled = condition(cluster, "Progressing").get("status") == "False"
            if not settled or cluster["status"]["health"] != "Healthy":
                return None
            # The status may be older than the last thing that a test broke.
            pods = [pod for part in ("operator", "master", "chunkserver") for pod in self.pods(part)]
            return all(map(_is_ready, pods)) and cluster

        return wait_for(f"{name} to be healthy", healthy)

    def apply_job(self, name, python, paths, **spec):
        """Its output is /out/NAME."""
        given = {"input": {"paths": paths}, "output": {"path": f"/out/{name}"}, "code": {"python": python}}
        return self.create("MapReduceJob", name, given | spec)

    def job(self, name):
        return self.get(f"mapreducejobs/{name}")

    def wait_job(self, name, phase="Complete", pause=0.5):
        """Fails at once if the job ends in another way."""

        def reached():
            job = self.job(name)
            now = job.get("status", {}).get("phase")
            assert now == phase or now not in ("Complete", "Failed"), job["status"]
            return now == phase and job

        return wait_for(f"{name} to be {phase}", reached, pause=pause)

    def describe(self):
        """For the report of a failed test."""
        parts = [self.kubectl("get", "pods,pdb,pvc", "-o", "wide", check=False).stdout]
        for plural in ("dfsclusters", "mapreducejobs"):
            for item in (self.get(plural) or {"items": []})["items"][:5]:
                parts.append(f"{item['metadata']['name']}: {json.dumps(item.get('status'))}")
        for pod in self.get("pods")["items"][:15]:
            name = pod["metadata"]["name"]
            try:
                parts.append(f"--- {name}\n{self.request('GET', f'pods/{name}/log', tailLines=15)}")
            except ApiError as error:
                parts.append(f"--- {name}: {error}")
        return "\n".join(parts)
