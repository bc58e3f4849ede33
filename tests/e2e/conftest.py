"""Fixtures for tests on a real cluster. A test that asks for none of them needs no cluster."""

import os
import subprocess
from contextlib import ExitStack

import pytest

from tests.e2e.sites import Site


def pytest_collection_modifyitems(items):
    """Starting a cluster counts against the first test's time. Tests that break nodes disturb others."""
    for item in items:
        if "image" in item.fixturenames and not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(900))
    items.sort(key=lambda item: "lab" in item.fixturenames)


@pytest.fixture(scope="session")
def image():
    return os.environ.get("E2E_IMAGE") or pytest.skip("needs a cluster: run tests/e2e/run")


@pytest.fixture(scope="session")
def shared_site(image):
    with Site(image, kept=os.environ.get("E2E_KEEP")) as site:
        if not site.get("dfsclusters/dfs"):
            site.install()
            site.apply_cluster(chunkSize="256Ki")
        yield site


@pytest.fixture
def site(shared_site):
    """An operator and a healthy DFSCluster, `dfs`, that all tests share. Leave it able to heal."""
    shared_site.wait_healthy()
    yield shared_site
    shared_site.request("DELETE", "mapreducejobs")


@pytest.fixture
def new_site(image):
    """An empty namespace of the test's own."""
    with Site(image) as site:
        yield site


@pytest.fixture
def lab(image):
    """lab("stop", "node-2") and the lab's other commands. What a test breaks is mended after it."""
    program = os.environ.get("KUBELAB") or pytest.skip("breaks nodes, so it runs only on the lab")
    repairs = {"stop": ["start"], "cut": ["heal"]}

    def run(*arguments):
        return subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout

    def command(*arguments):
        if arguments[0] in repairs:
            mending.callback(run, *repairs[arguments[0]], arguments[1])
        elif arguments[0] == "limit":
            mending.callback(run, "limit", "off")
        return run(*arguments)

    with ExitStack() as mending:
        yield command


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when != "teardown":
        report.sections += [(f"namespace {site.namespace}", site.describe()) for site in Site.open]
    return report
