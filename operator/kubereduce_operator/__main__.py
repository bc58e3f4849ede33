"""Starts the operator: its watches, its passes and its metrics."""

import argparse
import os
import signal
import threading
import time
from http import HTTPStatus

import kopf
from kubernetes import client, config

from kubereduce import logs
from kubereduce.kube.api import Api
from kubereduce.kube.session import Session, operator_session
from kubereduce.metrics import PORT
from kubereduce.metrics import operator as metrics
from kubereduce.resources import API_VERSION, CLUSTER_PLURAL, GROUP, JOB_PLURAL, DFSClusterSpec
from kubereduce_operator import watch
from kubereduce_operator.cluster_pass import ClusterPass
from kubereduce_operator.job_pass import JobPass
from kubereduce_operator.objects import Pod
from kubereduce_operator.plan.pods import Image, label_racks
from kubereduce_operator.world import World

log = logs.Log(__name__)

_CLUSTER_THREADS, _JOB_THREADS = 4, 8


def wait_for_definitions(session: Session) -> None:
    """kopf looks for the CRDs only once, and Helm installs them at the same moment as the operator."""

    def listed(path: str, part: str) -> set[str]:
        found = session.request("GET", path, tolerate=(HTTPStatus.NOT_FOUND,))
        return {each["name"] for each in found[part]} if found else set()

    def served() -> bool:
        plurals = {CLUSTER_PLURAL, JOB_PLURAL}
        return GROUP in listed("/apis", "groups") and plurals <= listed(f"/apis/{API_VERSION}", "resources")

    if not served():
        log.warning("waiting for the CRDs to be installed")
        while not served():
            time.sleep(1)


def label_own_rack(world: World, namespace: str, name: str) -> None:
    api = Api(world.session, namespace)
    if pod := api.get("Pod", name, Pod):
        for label in label_racks([pod], world.nodes({pod.spec.node_name}), DFSClusterSpec().rack_label):
            api.merge(label.kind, label.name, label.patch)


def main() -> None:
    parser = argparse.ArgumentParser(prog="kubereduce_operator", description=__doc__)
    parser.add_argument("--image", required=True, help="the default for servers and workers")
    parser.add_argument("--pull-policy", default="IfNotPresent")
    parser.add_argument("--pull-secret", action="append", default=[])
    parser.add_argument("--namespace", action="append", required=True, help="to watch")
    parser.add_argument("--pod", required=True, metavar="NAMESPACE/NAME", help="the operator's own")
    options = parser.parse_args()

    logs.configure()
    # Until kopf sets its own. The first process of a container ignores a signal that has no handler.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    status = 1
    try:
        operate(options)
        status = 0
    except Exception:
        log.exception("operator exits")
    finally:
        os._exit(status)  # passes are still in their calls, and any of them is safe to cut off


def operate(options: argparse.Namespace) -> None:
    image = Image(options.image, options.pull_policy, tuple(options.pull_secret))
    config.load_incluster_config()
    session = operator_session(client.Configuration.get_default_copy(), _CLUSTER_THREADS + _JOB_THREADS)
    world = World(session, image)
    watching = threading.Event()
    metrics.serve(PORT, watching.is_set)
    wait_for_definitions(session)
    label_own_rack(world, *options.pod.split("/"))
    world.clusters.start(ClusterPass(world), _CLUSTER_THREADS)
    world.jobs.start(JobPass(world), _JOB_THREADS)
    kopf.run(
        registry=watch.registry(world),
        settings=watch.settings(),
        namespaces=options.namespace,
        standalone=True,
        ready_flag=watching,
    )


if __name__ == "__main__":
    main()
